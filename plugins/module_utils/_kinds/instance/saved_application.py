"""Saves an Application that differs from what its settings would make, so that a re-create or restore brings it back.

Its spec may hold secrets, so it goes beside the values and not to the ledger.
"""

from __future__ import annotations

import contextlib
import copy
import json
from collections.abc import Iterator

from ..._argocd.admission import STAMP
from ..._argocd.tracking import INSTALLATION_ID, TRACKING_ID
from ..._base.errors import LifecycleError
from ..._base.files import Edit, File
from ..._base.yaml_text import same
from ..._decide.approval import APPROVAL
from ..._engine.changes import Difference
from ..._engine.lease import Lease
from ..._model.application import Application
from ..declared import comparable
from . import manifest as manifests
from . import settings
from .settings import Settings
from .values.layout import Layout
from .values.store import SAVED_BRANCH, ValuesStore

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


def load(store: ValuesStore, uid: str | None) -> Application | None:
    """A job of 1.0.0 saves none, so only that of the last Application counts."""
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


def obstacle(store: ValuesStore, needed: Edit) -> str:
    why = store.obstacle_to_saving(needed)
    return why and f"the Application {store.instance.code} cannot be saved, since {why}"


def save(store: ValuesStore, needed: Edit, lease: Lease, *, must: bool = False) -> None:
    instance = store.instance
    if why := obstacle(store, needed):
        instance.task.warn(f"A restore will not be complete: {why}.")
        return
    earlier = _parsed(store, needed.path, needed.before, strict=False)
    store.warn_of_secrets(needed.path, json.loads(needed.content or b"")["spec"], earlier.spec if earlier else None)
    with as_far_as_possible(store, must=must):
        store.save(lease, needed, f"Save the Application of {instance.code}")


@contextlib.contextmanager
def as_far_as_possible(store: ValuesStore, *, must: bool) -> Iterator[None]:
    """A git host that is gone must not wedge a delete. Its rules show only in a real push."""
    try:
        yield
    except LifecycleError as error:
        if not store.layout.repo or error.reason not in ("forbidden", "unauthorized", "unreachable", "not_found"):
            raise
        if must:
            error.what = f"the Application {store.instance.code} cannot be saved for its create, since {error.what}"
            raise
        store.instance.task.warn(f"A restore may not be complete: the Application was not saved, since {error}")


def keep_up(store: ValuesStore, app: Application, lease: Lease) -> None:
    if needed := edit(store, app):
        save(store, needed, lease)


def _is_customised(store: ValuesStore, app: Application) -> bool:
    """Without it, a restore knows the settings, and of the layout what the record has."""
    layout = store.layout
    default = copy.copy(store)
    plain = default.layout = Layout(layout.repo, layout.branch, layout.path) if layout.repo else Layout()
    standard = manifests.describe(default, Settings.of(app), [plain.path, plain.addons])
    return not same(*(comparable(settings.guarded(each, on=True)) for each in (standard, app.manifest())))


def _parsed(store: ValuesStore, path: str, file: File | None, *, strict: bool = True) -> Application | None:
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
        app = Application(json.loads((file and file.content) or b""))
        if app.uid and app.name and app.sources:
            return app
    if not (file and strict):
        return None
    what = f"{path} on the branch {SAVED_BRANCH} of {store} is not an Application"
    raise LifecycleError("conflict", what, advice="Put back its last good version, or delete it.")
