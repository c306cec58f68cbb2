"""One repository with a folder for each tenant, of which a set or a parent makes the Applications."""

import json

import pytest

from lab.processes import eventually

from ..driver import fails, ok
from ..support.git_hosts import OnGitea
from .situations import claim_manifest, claim_uid, is_at_least
from .subjects import CASCADE, NAMESPACE, App, manifest

OWNERS = ("set", "parent")
SET_REFRESH = "argocd.argoproj.io/application-set-refresh"
PRUNING = {"automated": {"prune": True}}
CHART = {
    "Chart.yaml": "{apiVersion: v2, name: own, version: 1.0.0}",
    "values.yaml": "colour: red\n",
    "templates/claim.yaml": json.dumps(claim_manifest("{{ .Release.Name }}")),
    "templates/secret.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: {{ .Release.Name }} }\n"
    "data: {password: {{ randAlphaNum 16 | b64enc | quote }} }\n",
}


def as_file(*objects):
    return "".join(f"---\n{json.dumps(each, indent=1)}\n" for each in objects)


class Monorepo:
    """It starts with the tenant `a` and any `others`. One without files gets a ConfigMap and a volume."""

    needs_generated_sets = True

    def __init__(self, lab, name, owner, others=None, finalizers=(CASCADE,), annotations=None, project="default"):
        if owner == "set" and self.needs_generated_sets and not is_at_least(lab, 2, 13):
            pytest.skip("Argo CD tells what a set generates from 2.13")
        self.lab, self.kube, self.name, self.owner = lab, lab.kube, name, owner
        self.url, self._project = f"{lab.gitea_url}/{lab.org}/{name}.git", project
        self._metadata = {"finalizers": [*finalizers], "annotations": annotations or {}}
        tenants = {"a": None, **(others or {})}
        files = {path: text for each in tenants for path, text in self.files_of(each, tenants[each]).items()}
        self.host = OnGitea(lab, name, {"README.md": "Our tenants.\n", **files})
        if owner == "set":
            ok("argocd_applicationset", name=name, spec=self.set_spec(), wait=False)
        else:
            ok("argocd_application", name=name, spec=self.spec("apps", "argocd"), wait=False, guard=False)
        ok("argocd_wait", **{"applicationset" if owner == "set" else "parent": name}, wait_timeout=240)

    def app(self, tenant):
        return App(self.lab, f"{self.name}-{tenant}")

    def spec(self, path, namespace=NAMESPACE):
        source = {"repoURL": self.url, "targetRevision": "main", "path": path}
        destination = {"name": "in-cluster", "namespace": namespace}
        return {"project": self._project, "source": source, "destination": destination, "syncPolicy": PRUNING}

    def set_spec(self):
        generator = {"git": {"repoURL": self.url, "revision": "main", "directories": [{"path": "tenants/*"}]}}
        metadata = {"name": self.name + "-{{path.basename}}", **self._metadata}
        policy = {"preserveResourcesOnDeletion": not self._metadata["finalizers"]}
        template = {"metadata": metadata, "spec": self.spec("{{path}}")}
        return {"generators": [generator], "template": template, "syncPolicy": policy}

    def child(self, tenant):
        metadata = {"namespace": "argocd", **self._metadata}
        return manifest("Application", self.app(tenant).name, None, metadata, spec=self.spec(f"tenants/{tenant}"))

    def files_of(self, tenant, files=None):
        app = self.app(tenant)
        files = files or {
            "config.yaml": as_file(app.config(data={"v": "1"})),
            "claim.yaml": as_file(claim_manifest(app.name)),
        }
        own = {f"apps/{tenant}.yaml": as_file(self.child(tenant))} if self.owner == "parent" else {}
        return {**own, **{f"tenants/{tenant}/{path}": text for path, text in files.items()}}

    def without(self, tenant):
        return {f"tenants/{tenant}": None, f"apps/{tenant}.yaml": None}

    def params(self, **params):
        return {"repo": self.url, "message": "Change the tenants", "wait_timeout": 240, **params}

    def commit(self, **params):
        return ok("argocd_commit", **self.params(**params))

    def refuses(self, reason, **params):
        head, result = self.head(), fails(reason, "argocd_commit", **self.params(**params))
        assert (self.head(), self.own_refs()) == (head, [])
        return result

    def by_hand(self, files, branch="main"):
        """None removes a file or a folder."""
        if not self.head(branch):
            self.host.git("branch", branch, "main")
        self.host.commit(files, branch)
        return self.head(branch)

    def have_owner_look(self):
        if self.owner == "parent":
            App(self.lab, self.name).refresh()
        else:
            asking = {"metadata": {"annotations": {SET_REFRESH: "true"}}}
            self.kube.patch("ApplicationSet", self.name, "argocd", asking)

    def let_settle(self, *tenants):
        """A set that still has work queued from its Applications' first syncs would act on a commit at once."""

        def has_looked():
            return SET_REFRESH not in self.kube.get("ApplicationSet", self.name, "argocd")["metadata"].get(
                "annotations", {}
            )

        for each in tenants if self.owner == "set" else ():
            self.app(each).refresh()
            self.have_owner_look()
            eventually(has_looked, "the set to look")

    def let_go_unnoticed(self, tenant):
        self.let_settle("a", tenant)
        self.by_hand({f"apps/{tenant}.yaml" if self.owner == "parent" else f"tenants/{tenant}": None})

    def head(self, branch="main"):
        return (self.host.git("rev-parse", "--verify", "--quiet", branch) or "").strip()

    def own_refs(self):
        return self.host.git("for-each-ref", "--format=%(refname)", "refs/gitops-lifecycle").split()

    def all_that_was_pushed(self):
        listed = self.host.git("cat-file", "--batch-all-objects", "--batch-check").splitlines()
        return self.host.git("show", *(line.split()[0] for line in listed if " blob " in line))

    def volume(self, tenant):
        return claim_uid(self.kube, self.app(tenant).name)

    def await_gone(self, tenant):
        eventually(lambda: not self.app(tenant).live(), "the Application to go")


def changed_by_hand(repo, **spec):
    """Give the tenant `b` more of a spec, and return it once it has that."""
    child = repo.child("b")
    repo.by_hand({"apps/b.yaml": as_file({**child, "spec": {**child["spec"], **spec}})})
    repo.have_owner_look()
    app = repo.app("b")
    eventually(lambda: spec.items() <= app.live()["spec"].items() and app.is_well(), "its new spec")
    return app
