"""Finds the keys that a chart makes at random, and has Argo CD leave them as they are."""

from __future__ import annotations

import base64
import contextlib
import json

from ..._argocd.handle import AppHandle
from ..._argocd.owned_objects import managed
from ..._argocd.preview import Preview, UnavailableError, previewing
from ..._base.errors import LifecycleError
from ..._base.masking import secret_values, texts
from ..._base.resources import Key
from ..._base.task import Json, given
from ..._base.waiting import Pending
from ..._decide import secret_keys
from ..._decide.comparison import compared_with_spec
from ..._model.application import Application
from ..._model.objects import Managed, SecretKeys
from .rollout import Rollout

SECRETS_SECONDS = 20
MOST_TEXTS, LONGEST_TEXT = 500, 4096


def generated(handle: AppHandle, preview: Preview) -> SecretKeys:
    app = handle.app
    equal, different = (
        secret_keys.compared(_own_rendering(handle))[0],
        secret_keys.compared(preview.managed(app.spec))[1],
    )
    # Where its owner ignores a key, the Application's own rendering need not equal the live one.
    return secret_keys.common(secret_keys.union(equal, secret_keys.ignored(app, different)), different)


def of_the_data(handle: AppHandle) -> SecretKeys:
    app, task = handle.app, handle.argocd.task
    known = secret_keys.kept(app)
    if app.terminating or task.check_mode or not secret_keys.has_secrets(app):
        return known
    try:
        with previewing(handle.argocd, app) as preview:
            return secret_keys.union(known, secret_keys.compared(preview.managed(app.spec))[1])
    except LifecycleError as error:
        # The delete must reach its own stall, which force can end.
        if not isinstance(error, UnavailableError) and error.reason not in ("stalled", "invalid_input"):
            raise
    task.warn(f"All Secrets of {app.name} are kept, but a restore may overwrite those that its chart generates.")
    return secret_keys.union(known, {each.key: frozenset() for each in app.rendered if each.kind == "Secret"})


def now_given(preview: Preview, spec: Json, rendered: list[Managed], keys: SecretKeys) -> SecretKeys:
    """Pick the keys that `spec` fills with a text from its inline values, and so no longer generates."""
    names = {
        each.key: frozenset(each.target.manifest.get("data") or {}) for each in rendered if each.target and each.live
    }
    keys = secret_keys.common(keys, names)
    values = [given(source.get("helm") or {}, "valuesObject", "values", "parameters") for source in spec["sources"]]
    likely, found = secret_values(values), {each for each in texts(values) if 0 < len(each) <= LONGEST_TEXT}
    candidates = sorted(found, key=lambda each: (each not in likely, each))[:MOST_TEXTS]
    among = ", ".join(json.dumps(base64.b64encode(text.encode()).decode()) for text in candidates)

    def differing(asked: SecretKeys) -> set[Key]:
        """All is ignored but an asked key that equals a text, so only such a Secret is OutOfSync."""
        entries = [secret_keys.question(key, names[key], asked.get(key, frozenset()), among) for key in keys]
        return {each.key for each in preview.compare({**spec, "ignoreDifferences": entries}).out_of_sync} & keys.keys()

    if not (candidates and keys) or not (suspects := differing(keys)):
        return {}
    # A Secret that differs when nothing is asked would answer yes to every question.
    filled = {
        key: frozenset(name for name in keys[key] if len(keys[key]) == 1 or key in differing({key: frozenset([name])}))
        for key in suspects - differing({})
    }
    return secret_keys.common(keys, filled)


def keep_once_there(rollout: Rollout) -> None:
    """Keep what the chart has generated as soon as it is on the cluster, before another rendering can change it."""
    handle, name = rollout.handle, rollout.handle.app.name

    def are_there(app: Application) -> bool:
        is_known = (
            app.sync_status in ("Synced", "OutOfSync") and compared_with_spec(app) and rollout.goal.is_current(app)
        )
        late = {each.key for each in app.out_of_sync} & {each.key for each in app.rendered if each.kind == "Secret"}
        return is_known and not late

    try:
        rollout.reach(are_there)
    except LifecycleError as error:
        if error.reason in ("stalled", "sync_failed"):
            with contextlib.suppress(LifecycleError):
                _keep(handle)
        raise
    waiting, wait = (
        Pending("waiting for its Secrets", soon=True),
        handle.wait(f"the rollout of {name}", SECRETS_SECONDS),
    )
    if not (rollout.goal.waiting.wait or wait.unless_stalled(lambda: are_there(handle.require()) or waiting)):
        handle.argocd.task.warn(
            f"The Secrets of {name} are not there yet. Generated ones are kept from its next update."
        )
    _keep(handle)


def _keep(handle: AppHandle) -> None:
    try:
        with previewing(handle.argocd, handle.app, handle.fence) as preview:
            found = generated(handle, preview)
    except UnavailableError as error:
        handle.argocd.task.warn(f"Nothing keeps the Secrets that {handle.app.name} may generate, since {error}")
        return
    if secret_keys.without(found, secret_keys.kept(handle.app)):
        handle.replace(lambda app: secret_keys.keeping(app.manifest(), secret_keys.union(secret_keys.kept(app), found)))


def _own_rendering(handle: AppHandle) -> list[Managed]:
    """Argo CD renders again whenever the cluster gains a CRD. Until self-heal has applied that, no key is equal."""
    name, own = handle.app.name, list[Managed]()

    def unsynced() -> SecretKeys:
        return secret_keys.compared(each for each in own if each.differs)[1]

    def look() -> bool | Pending:
        own[:] = managed(handle)
        heals = (handle.app.automation or {}).get("selfHeal")
        return not (heals and unsynced()) or Pending("waiting for its Secrets to be synced", soon=True)

    handle.wait(f"the sync of the Secrets of {name}", SECRETS_SECONDS).unless_stalled(look)
    if unsynced():
        keys = secret_keys.described(unsynced())
        handle.argocd.task.warn(f"These are not synced, so nothing tells if {name} generates them: {keys}.")
    return own
