"""The audit and the inventory at 100 and at 1,000 instances: copies of a real one, which Argo CD leaves alone."""

import json
import subprocess
import tempfile

from ..driver import ROOT, ok
from ..integration.subjects import Tenant
from . import measuring

ORG = "scale"


def multiply(lab, codes):
    original = Tenant(lab, "original")
    application = json.dumps(original.live()).replace("tower/tower-operations", f"{ORG}/tower-operations")
    record, commits = json.dumps(original.record()), []
    for code in codes:
        copy = json.loads(application.replace("original", code))
        metadata = {field: copy["metadata"][field] for field in ("labels", "annotations")}
        metadata["annotations"]["argocd.argoproj.io/skip-reconcile"] = "true"
        lab.kube.create("Application", code, "argocd", metadata, spec=copy["spec"], status=copy["status"])
        mark = f"[gitops.lifecycle/ledger={ORG}/tower-operations]"
        lab.gitea.call("POST", f"/orgs/{ORG}/repos", {"name": f"tenant-{code}", "description": mark})
        message, content = f"{code}: instance-create succeeded", record.replace("original", code)
        commits.append(
            f"commit refs/heads/i/{code}\ncommitter lab <lab@lab.example> 1 +0000\ndata {len(message)}\n{message}\n"
            f"M 644 inline {code}.json\ndata {len(content)}\n{content}\n"
        )
    with tempfile.TemporaryDirectory() as clone:
        git = ["git", "-C", clone, "-c", f"http.extraHeader=Authorization: token {lab.secrets['gitea_token']}"]
        subprocess.run([*git, "init", "--quiet"], check=True)
        subprocess.run([*git, "fast-import", "--quiet"], input="".join(commits), text=True, check=True)
        subprocess.run(
            [*git, "push", "--quiet", "--all", f"{lab.gitea_url}/{ORG}/tower-operations.git"],
            check=True,
            capture_output=True,
        )


def measure(lab, counts):
    Tenant(lab, "original").create()
    ok("gitea_org", name=ORG)
    ok("gitea_repo", owner=ORG, name="tower-operations", files={"README.md": "Ledger\n"})
    source, costs = lab.folder / "scale.tower.yml", {}
    source.write_text(json.dumps({"plugin": "gitops.lifecycle.tower", "gitea_org": ORG}))
    for before, count in zip([0, *counts], counts):
        multiply(lab, [f"copy-{number}" for number in range(before, count)])
        audited = ok("tower_instance_info", gitea_org=ORG)
        assert (len(audited["instances"]), audited["needing_attention"]) == (count, [])
        costs["Audit", count] = measuring.run(
            lab, "ansible-playbook", ROOT / "playbooks/fleet_audit.yml", "-e", f"instance_gitea_org={ORG}"
        )
        costs["Inventory", count] = measuring.run(lab, "ansible-inventory", "-i", source, "--list")
    for (work, count), cost in costs.items():
        first, growth = costs[work, counts[0]], count / counts[0]
        linear = cost.seconds <= first.seconds * growth and cost.megabytes <= first.megabytes * growth
        target = "under 200 MB" + (f"; at most {growth:g} times the cost of {counts[0]}" if growth > 1 else "")
        measuring.row(
            f"{work}, {count:,} instances",
            f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB",
            target,
            linear and cost.megabytes < 200,
        )
