"""The audit, the inventory and an unchanged fleet as they grow: copies of a real instance, which Argo CD skips."""

import base64
import gzip
import json
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

from lab.processes import eventually

from ..driver import ROOT, ok
from ..integration.conftest import drop_applications
from ..integration.subjects import NEIGHBOURS, Subject, uid
from ..support.git_hosts import OnGitea
from . import measuring, rivals


class Platform:
    """Its instance number 0 is the real one."""

    def __init__(self, lab, prefix, **options):
        self.lab, self.prefix, self.org = lab, prefix, f"{lab.org}-{prefix}"
        self.original, self.connection = Subject(lab, self.code(0)), {"gitea_org": self.org, "ledger": self.ledger}
        ok("gitea_org", name=self.org)
        self.options = {**self.connection, "chart_repo": lab.chart_repo, "values": rivals.VALUES, **options}
        ok("tower_instance", code=self.original.name, **self.options)

    def code(self, number):
        return f"{self.prefix}-{number:04}"

    def copy_applications(self, codes):
        """Give for each code a function that turns the original's text into the copy's."""
        live, renamers = self.original.live(), {}
        for code in codes:
            copy = json.loads(json.dumps(live).replace(self.original.name, code))
            metadata = {field: copy["metadata"][field] for field in ("labels", "annotations", "finalizers")}
            metadata["annotations"]["argocd.argoproj.io/skip-reconcile"] = "true"
            new = self.lab.kube.create(
                "Application", code, "argocd", metadata, spec=copy["spec"], status=copy["status"]
            )
            renamers[code] = lambda text, new=new: text.replace(self.original.name, new["metadata"]["name"]).replace(
                uid(live), uid(new)
            )
        return renamers


class InGitea(Platform):
    ledger, title = "gitea", "Gitea ledger"

    def grow(self, codes):
        gitea, name, commits = self.lab.gitea, self.original.name, []
        record = gitea.read(f"{self.org}/tower-operations", f"{name}.json", ref=f"i/{name}")
        for code, renamed in self.copy_applications(codes).items():
            message, content = f"{code}: instance-create succeeded", renamed(record)
            commits.append(
                f"commit refs/heads/i/{code}\ncommitter lab <lab@lab.example> 1 +0000\n"
                f"data {len(message)}\n{message}\nM 644 inline {code}.json\ndata {len(content)}\n{content}\n"
            )
        with tempfile.TemporaryDirectory() as clone:
            subprocess.run(["git", "init", "--quiet", clone], check=True)
            subprocess.run(
                ["git", "-C", clone, "fast-import", "--quiet"], input="".join(commits), text=True, check=True
            )
            self._push(clone, "tower-operations", "--all")
        description = gitea.repo(f"{self.org}/tenant-{name}")["description"]

        def copy_repository(code):
            settings = {"name": f"tenant-{code}", "description": description.replace(name, code), "private": True}
            gitea.call("POST", f"/orgs/{self.org}/repos", settings)
            folder = self.lab.folder / f"gitea/data/gitea-repositories/{self.org}/tenant-{name}.git"
            self._push(folder, f"tenant-{code}", "main")

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(copy_repository, codes))

    def _push(self, folder, repository, what):
        login = f"http.extraHeader=Authorization: token {self.lab.secrets['gitea_token']}"
        url = f"{self.lab.gitea_url}/{self.org}/{repository}.git"
        subprocess.run(
            ["git", "-C", folder, "-c", login, "push", "--quiet", url, what], check=True, capture_output=True
        )


class InKubernetes(Platform):
    ledger, title = "kubernetes", "Kubernetes ledger and a shared repository"

    def __init__(self, lab, prefix, most):
        files = {
            f"{prefix}-{number:04}/{name}.yaml": None for number in range(1, most) for name in ("values", "addons")
        }
        self._host = OnGitea(lab, f"{prefix}-values", NEIGHBOURS)
        super().__init__(lab, prefix, values_repo=self._host.url, values_path="{code}/values.yaml")
        texts = {name: self._host.read(f"{self.original.name}/{name}") for name in ("values.yaml", "addons.yaml")}
        self._host.commit({path: texts[path.partition("/")[2]] for path in files})
        head, path = self._host.git("rev-parse", "main").strip(), f"/applications/{self.original.name}"
        eventually(lambda: head in str(lab.argocd.call("GET", path, refresh="normal")["status"]["sync"]), "a refresh")

    def grow(self, codes):
        stored = self.original.config_map()
        record = gzip.decompress(base64.b64decode(stored["binaryData"]["record.json.gz"])).decode()
        for renamed in self.copy_applications(codes).values():
            self.lab.kube.create(
                "ConfigMap",
                renamed(stored["metadata"]["name"]),
                stored["metadata"]["namespace"],
                {"labels": stored["metadata"]["labels"]},
                data=json.loads(renamed(json.dumps(stored["data"]))),
                binaryData={"record.json.gz": base64.b64encode(gzip.compress(renamed(record).encode())).decode()},
            )


def costs_of(platform, count):
    lab, source = platform.lab, platform.lab.folder / "scale.tower.yml"
    source.write_text(json.dumps({"plugin": "gitops.lifecycle.tower", **platform.connection}))
    fleet = {"instances": [{"code": platform.code(number)} for number in range(count)], **platform.options}
    audited = ok("tower_instance_info", **platform.connection)
    assert (len(audited["instances"]), audited["needing_attention"]) == (count, [])
    assert not ok("tower_fleet", **fleet, check=True)["changed"]
    variables = json.dumps({f"instance_{name}": value for name, value in platform.connection.items()})
    return {
        "Audit": measuring.run(lab, "ansible-playbook", ROOT / "playbooks/fleet_audit.yml", "-e", variables),
        "Inventory": measuring.run(lab, "ansible-inventory", "-i", source, "--list"),
        "Unchanged fleet": measuring.play(lab, [{"gitops.lifecycle.tower_fleet": fleet}]),
    }


def measure(lab, counts):
    for platform in (InGitea(lab, "scale-g"), InKubernetes(lab, "scale-k", counts[-1])):
        costs = []
        for before, count in zip([1, *counts], counts):
            platform.grow([platform.code(number) for number in range(before, count)])
            costs.append(costs_of(platform, count))
        growth = counts[-1] / counts[0]
        for work, first in costs[0].items():
            last = costs[-1][work]
            linear = last.seconds <= first.seconds * growth and last.megabytes <= first.megabytes * growth
            measuring.row(
                f"{work} of {'; of '.join(f'{count:,}' for count in counts)}, {platform.title}",
                "; ".join(f"{each[work].seconds:.1f} s, {each[work].megabytes:.0f} MB" for each in costs),
                "no worse than linear; under 200 MB",
                linear and last.megabytes < 200,
            )
        drop_applications(lab, platform.prefix)
