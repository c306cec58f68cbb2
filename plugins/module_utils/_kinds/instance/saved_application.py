"""Saves an Application that differs from what its settings would make, so that a re-create or restore brings it back.

Its spec may hold secrets, so it goes beside the values and not to the ledger.
"""

from __future__ import annotations

import contextlib
import copy
import json

from ..._argocd.admission import STAMP
from ..._base.errors import LifecycleError
from ..._base.files import Edit, File
from ..._base.yaml_text import same
from ..._decide.approval import APPROVAL
from ..._decide.comparison import comparable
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

# These speak of one Application's life, and would mislead about the next.
_PASSING = (
    *(ANNOUNCED, SYNC_DUE),
    *(APPROVAL, STAMP, TRACKING_ID, INSTALLATION_ID, REFRESH, "argocd.argoproj.io/hydrate"),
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
    earlier = _parsed(store, needed.path, needed.before, strict=False)
    store.warn_of_secrets(needed.path, json.loads(needed.content or b"")["spec"], earlier.spec if earlier else None)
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


def _parsed(store: ValuesStore, path: str, file: File | None, *, strict: bool = True) -> Application | None:
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
        app = Application(json.loads((file and file.content) or b""))
        if app.uid and app.name and app.sources:
            return app
    if not (file and strict):
        return None
    what = f"{path} on the branch {SAVED_BRANCH} of {store} is not an Application"
    raise LifecycleError("conflict", what, advice="Put back its last good version, or delete it.")
