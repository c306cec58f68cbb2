"""Narrows the hold on new Secret keys to those that are generated, as soon as they are on the cluster."""

from __future__ import annotations

import contextlib

from ..._argocd.handle import AppHandle
from ..._argocd.owned_objects import managed
from ..._argocd.preview import UnavailableError, previewing
from ..._argocd.questions import Questions
from ..._base.errors import LifecycleError
from ..._base.waiting import Pending
from ..._decide import secret_keys
from ..._decide.comparison import compared_with_spec
from ..._decide.drift import to_apply
from ..._model.application import Application
from ..._model.objects import Passwords
from .rollout import Rollout

SECRETS_SECONDS = 20


def once_there(rollout: Rollout) -> None:
    handle, name = rollout.handle, rollout.handle.app.name

    def are_there(app: Application) -> bool:
        is_known = (
            app.sync_status in ("Synced", "OutOfSync") and compared_with_spec(app) and rollout.goal.is_current(app)
        )
        late = {each.key for each in to_apply(app)} & secret_keys.unsettled(app).keys()
        return is_known and not late

    try:
        rollout.reach(are_there)
    except LifecycleError as error:
        if error.reason in ("stalled", "sync_failed"):
            with contextlib.suppress(LifecycleError):
                _settle(handle)
        raise
    waiting, wait = (
        Pending("waiting for its Secrets", soon=True),
        handle.wait(f"the rollout of {name}", SECRETS_SECONDS),
    )
    if rollout.goal.waiting.wait or wait.unless_stalled(lambda: are_there(handle.require()) or waiting):
        _settle(handle)
    else:
        handle.argocd.task.warn(
            f"The Secrets of {name} are not synced yet. Its next task finds which keys are generated."
        )


def _settle(handle: AppHandle) -> None:
    app, waiting = handle.app, secret_keys.unsettled(handle.app)
    if not any(each.key in waiting for each in app.rendered):
        return
    try:
        with previewing(handle.argocd, app, handle.fence) as preview:
            rendered = preview.managed(app.spec)
            _, differing, new = secret_keys.compared(rendered)
            suspects = secret_keys.common(waiting, differing)
            # Two renderings of one source differ in these.
            generated = secret_keys.common(suspects, secret_keys.compared(managed(handle))[0])
            others = Questions(preview, app.spec).varying(secret_keys.without(suspects, generated))
    except UnavailableError as error:
        handle.argocd.task.warn(
            f"These keys stay as they are, generated or not: {secret_keys.described(waiting)}. {error}"
        )
        handle.replace(lambda latest: secret_keys.holding(latest.manifest(), Passwords(first=waiting)))
        return
    there = {each.key: waiting[each.key] for each in rendered if each.key in waiting and each.live and each.target}
    keys = secret_keys.without(there, secret_keys.union(new, secret_keys.leaving(rendered)))
    handle.replace(lambda latest: secret_keys.settled(latest, keys, secret_keys.union(generated, others)))
