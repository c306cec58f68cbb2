"""Makes the Namespace an instance's own. Argo CD then tracks it, and so shows it with its uid, but keeps it."""

from __future__ import annotations

from ..._argocd import projects
from ..._argocd.client import ArgoCD
from ..._base.errors import InputError
from ..._base.resources import Resource
from ..._base.task import Json, dig
from ..._decide.permitted import shows_orphaned_volumes
from ..._model.application import Application
from ..._model.options import DeleteOptions
from ..._model.site import Site
from ..._model.tracking import HELM_POLICY, INSTALLATION_ID, TRACKING_ID

OWNER = "gitops.lifecycle/namespace-of"
CREATE = "CreateNamespace=true"


def resource(name: str) -> Resource:
    return Resource("", "Namespace", "", name, version="v1")


def is_claimed(app: Application) -> bool:
    return bool(dig(app.namespace_metadata, "annotations", OWNER) == app.name)


def marked(manifest: Json, argocd: ArgoCD, *, own: bool) -> Json:
    app = Application(Application(manifest).manifest())
    if not (own or is_claimed(app)):
        return manifest
    policy = app.spec["syncPolicy"] = app.spec.get("syncPolicy") or {}
    # It stays when empty, since only then does the next sync take our marks off the Namespace.
    managed = policy["managedNamespaceMetadata"] = policy.get("managedNamespaceMetadata") or {}
    namespace = resource(app.site.destination.get("namespace", ""))
    field, marks = argocd.tracking.marks(namespace, app, argocd.tracking.installation)
    for part, names in (("annotations", (OWNER, HELM_POLICY, TRACKING_ID, INSTALLATION_ID)), (field, marks)):
        managed[part] = {name: value for name, value in (managed.get(part) or {}).items() if name not in names}
    if own:
        _refuse_common(argocd, namespace.name, app)
        managed["annotations"].update({OWNER: app.name, HELM_POLICY: "keep"})
        managed[field].update(marks)
        options = [each for each in policy.get("syncOptions") or [] if each != "CreateNamespace=false"]
        policy["syncOptions"] = list(dict.fromkeys([*options, CREATE]))
    policy["managedNamespaceMetadata"] = {part: entries for part, entries in managed.items() if entries}
    return app.raw


def _refuse_common(argocd: ArgoCD, name: str, app: Application) -> None:
    common = {"", "default", app.namespace, argocd.settings["controllerNamespace"], *argocd.platform_namespaces}
    if name in common or name.startswith("kube-"):
        what = f"own_namespace would give {app.name} the namespace {name}, which is not for one tenant"
        raise InputError(what, advice='Give it one of its own, such as namespace: "tenant-{code}".')


def may_hide_volumes(argocd: ArgoCD, site: Site, options: DeleteOptions) -> bool:
    """Whether its removal could take a volume that Argo CD does not show, and that the task has not given up."""
    return not (options.takes_namespace or shows_orphaned_volumes(projects.rules(argocd, site)))
