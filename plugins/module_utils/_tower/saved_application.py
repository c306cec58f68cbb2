"""Saves an Application that differs from what its settings would make, so that a re-create or restore brings it back.

Its spec may hold secrets, so it goes to the tenant's private repository and not to the ledger. It has a branch of its
own there, since a commit to the values' branch would make Argo CD render the chart again.
"""

from __future__ import annotations

import json

from .._argocd.api.admission import STAMP
from .._argocd.api.application import Application
from .._argocd.api.tracking import INSTALLATION_ID, TRACKING_ID
from .._argocd.declared import comparable
from .._argocd.delete.approval import APPROVAL
from .._base.errors import LifecycleError
from .._base.task import Json
from .._base.yaml_text import same
from .._gitea.repository import Edit, File, Repository
from .._ledger.lease import Lease
from .._lifecycle.plan import Action
from . import settings, tenant_repository
from .instance import Instance
from .settings import Settings

BRANCH, FILE = "gitops-lifecycle/application", "application.json"
# These speak of one Application's life, and would mislead about the next.
_PASSING = (
    *(APPROVAL, STAMP, TRACKING_ID, INSTALLATION_ID, "argocd.argoproj.io/refresh", "argocd.argoproj.io/hydrate"),
    *("kubectl.kubernetes.io/last-applied-configuration", "notified.notifications.argoproj.io"),
)


def snapshot(app: Application) -> Application:
    manifest = app.manifest()
    metadata = manifest["metadata"]
    metadata["annotations"] = {name: value for name, value in app.annotations.items() if name not in _PASSING}
    # Argo CD adds those of the hooks, and Kubernetes these two to what it deletes.
    passing = ("pre-delete-finalizer.argocd", "post-delete-finalizer.argocd", "foregroundDeletion", "orphan")
    metadata["finalizers"] = [name for name in app.finalizers if not name.startswith(passing)]
    if app.is_held_for_hook:
        manifest["spec"]["syncPolicy"]["syncOptions"] = app.sync_options
    return Application({**manifest, "metadata": {**metadata, "uid": app.uid}})


def load(repository: Repository, uid: str | None) -> Application | None:
    """A job of 1.0.0 saves none, so only that of the last Application counts."""
    saved = _parsed(repository, repository.file(FILE, BRANCH))
    return saved if saved and saved.uid == uid else None


def edit(instance: Instance, app: Application, repo: Json | None) -> Edit | None:
    """Return the write that saves it, if it needs one."""
    if not repo or repo["empty"]:
        return None
    wanted, file = snapshot(app), instance.repository.file(FILE, BRANCH)
    needed = Edit(FILE, file, json.dumps(wanted.raw, indent=1, sort_keys=True).encode() + b"\n")
    outdates = file and app.uid.encode() in (file.content or b"")
    return needed if (outdates or _is_customised(instance, wanted, repo)) and not needed.is_done(file) else None


def obstacle(instance: Instance, repo: Json, needed: Edit) -> str:
    if repo["archived"] or not repo["permissions"]["push"]:
        cause = "is archived" if repo["archived"] else "may not be written by this account"
        return f"the Application {instance.code} cannot be saved, since {instance.repository} {cause}"
    if why := instance.repository.push_refusal(BRANCH, [needed], start=_start(instance, repo)):
        return f"the Application {instance.code} cannot be saved, since {why}"
    return ""


def save(instance: Instance, lease: Lease, repo: Json, needed: Edit) -> None:
    if why := obstacle(instance, repo, needed):
        instance.task.warn(f"A restore will not be complete: {why}.")
        return
    repository = instance.fenced_repository(lease)
    permit = tenant_repository.permit(instance, repository, repo, Action.OVERWRITE)
    message = instance.commit_message(f"Save the Application of {instance.code}")
    repository.commit(BRANCH, [needed], message, permit, start=_start(instance, repo))


def _start(instance: Instance, repo: Json) -> str:
    return "" if instance.repository.head(BRANCH) else str(repo["default_branch"])


def _is_customised(instance: Instance, app: Application, repo: Json) -> bool:
    chosen = Settings.of(app)
    source = instance.values_source(chosen, repo, repo["default_branch"])
    standard = chosen.manifest(instance.code, instance.mark, source)
    return not same(*(comparable(settings.guarded(each, on=True)) for each in (standard, app.manifest())))


def _parsed(repository: Repository, file: File | None) -> Application | None:
    if not file:
        return None
    try:
        app = Application(json.loads(file.content or b""))
        if app.uid and app.name and app.sources:
            return app
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    what = f"{FILE} on the branch {BRANCH} of {repository} is not an Application"
    raise LifecycleError("conflict", what, advice="Put back its last good version, or delete that branch.")
