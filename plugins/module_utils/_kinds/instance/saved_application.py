"""Saves an Application that differs from what its settings would make, so that a re-create or restore brings it back.

It goes to git, beside the values, so its secrets are kept out. Whoever brings it back must give them again.
"""

from __future__ import annotations

import contextlib
import copy
import json

from ..._argocd.admission import STAMP
from ..._base import clear_secrets
from ..._base.errors import LifecycleError
from ..._base.files import Edit, File
from ..._base.masking import MASK, as_data, without_credentials
from ..._base.task import Json
from ..._base.yaml_text import same
from ..._decide.approval import APPROVAL
from ..._decide.comparison import comparable
from ..._decide.suspension import resumed
from ..._model.application import ANNOUNCED, REFRESH, SYNC_DUE, Application
from ..._model.difference import Difference
from ..._model.plan import Step
from ..._model.tracking import INSTALLATION_ID, TRACKING_ID
from . import manifest as manifests
from . import settings
from .settings import Settings
from .steps import SaveApplication
from .values.layout import Layout
from .values.store import SAVED_BRANCH, ValuesStore

_GIVE_AGAIN = "Give them to that task in the option application."
# These speak of one Application's life, and would mislead about the next.
_PASSING = (
    *(ANNOUNCED, SYNC_DUE),
    *(APPROVAL, STAMP, TRACKING_ID, INSTALLATION_ID, REFRESH, "argocd.argoproj.io/hydrate"),
    *("argocd.argoproj.io/hydrate-timestamp", "argocd.argoproj.io/refresh-timestamp"),
    *("kubectl.kubernetes.io/last-applied-configuration", "notified.notifications.argoproj.io"),
)


def snapshot(app: Application) -> Application:
    """What is brought back runs."""
    manifest = resumed(app.manifest())
    metadata = manifest["metadata"]
    metadata["annotations"] = {name: value for name, value in metadata["annotations"].items() if name not in _PASSING}
    # Argo CD adds those of the hooks, and Kubernetes these two to what it deletes.
    passing = ("pre-delete-finalizer.argocd", "post-delete-finalizer.argocd", "foregroundDeletion", "orphan")
    metadata["finalizers"] = [name for name in app.finalizers if not name.startswith(passing)]
    if app.is_held_for_hook:
        manifest["spec"]["syncPolicy"]["syncOptions"] = app.sync_options
    for source in Application(manifest).sources:
        source["repoURL"] = without_credentials(source["repoURL"])
    metadata["annotations"] = clear_secrets.withheld(metadata["annotations"])
    return Application({"metadata": {**metadata, "uid": app.uid}, "spec": clear_secrets.withheld(manifest["spec"])})


def require_whole(manifest: Json) -> None:
    if missing := _withheld_in(manifest):
        what = f"the Application {Application(manifest).name} is saved without its secrets, and needs {missing}"
        raise LifecycleError("conflict", what, advice=f"Nothing was changed. {_GIVE_AGAIN}")


def _withheld_in(manifest: Json) -> str:
    def named(data: object, path: str) -> list[str]:
        if isinstance(data, dict):
            name = data.get("name") if "value" in data else ""
            return [each for key, item in data.items() for each in named(as_data(key, item), name or f"{path}.{key}")]
        return (
            [each for item in data for each in named(item, path)] if isinstance(data, list) else [path] * (data == MASK)
        )

    return ", ".join(each.removeprefix(".") for each in named(manifest, ""))


def load(store: ValuesStore, uid: str | None) -> Application | None:
    """Only that of the last Application counts. An earlier one may have been another tenant's."""
    saved = _parsed(store, *store.saved_file())
    return saved if saved and saved.uid == uid else None


def edit(store: ValuesStore, app: Application) -> Edit | None:
    """Return the write that saves it, if it needs one."""
    (path, file), wanted = store.saved_file(), snapshot(app)
    needed = Edit(path, file, json.dumps(wanted.raw, indent=1, sort_keys=True).encode() + b"\n")
    outdates = file and app.uid.encode() in (file.content or b"")
    return needed if path and (outdates or _is_customised(store, wanted)) and not needed.is_done(file) else None


def differences(store: ValuesStore, app: Application) -> list[Difference]:
    """Show in a diff that it would be saved. The Application's own diff shows what."""
    needed = edit(store, app) if store.instance.task.diff_mode else None
    subject = f"{needed and needed.path} on the branch {SAVED_BRANCH}"
    return [Difference(subject, None, {"saved": f"the Application {app.name}"})] if needed else []


def steps(store: ValuesStore, app: Application, *, must: bool = False) -> list[Step]:
    if not (needed := edit(store, app)):
        return []
    warn = store.instance.task.warn
    if missing := _withheld_in(snapshot(app).raw):
        warn(f"The copy of {app.name} in git lacks {missing}, which a restore or a re-create will need. {_GIVE_AGAIN}")
    if any(without_credentials(each["repoURL"]) != each["repoURL"] for each in app.sources):
        warn(
            f"The copy of {app.name} in git lacks the credentials in its URLs. Before a restore, use argocd_repository."
        )
    return [SaveApplication(store, needed, must)]


def _is_customised(store: ValuesStore, app: Application) -> bool:
    """Without it, a restore knows the settings, and of the layout what the record has."""
    layout = store.layout
    default = copy.copy(store)
    plain = default.layout = Layout(layout.repo, layout.branch, layout.path) if layout.repo else Layout()
    standard = manifests.describe(default, Settings.of(app), [plain.path, plain.addons])
    return not same(
        *(comparable(settings.with_fail_on_shared_resource(each, on=True)) for each in (standard, app.manifest()))
    )


def _parsed(store: ValuesStore, path: str, file: File | None) -> Application | None:
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
        app = Application(json.loads((file and file.content) or b""))
        if app.uid and app.name and app.sources:
            return app
    if not file:
        return None
    what = f"{path} on the branch {SAVED_BRANCH} of {store} is not an Application"
    raise LifecycleError("conflict", what, advice="Put back its last good version, or delete it.")
