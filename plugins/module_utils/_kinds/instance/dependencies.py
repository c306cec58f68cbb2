"""Instances that depend on each other. The Applications' labels say which do."""

from __future__ import annotations

import functools

from ..._argocd import applications
from ..._base import ordering
from ..._base.errors import LifecycleError
from ..._base.waiting import Diagnosis, Pending, Wait
from ..._decide.checks import dependants
from ..._model.application import Application
from ..._model.plan import Risk, Step
from ..._model.steps import Await
from . import marks
from .instance import Instance
from .platform import Platform
from .settings import Settings

_FIELDS = (
    "metadata.labels",
    "metadata.annotations",
    "metadata.deletionTimestamp",
    "spec",
    "status.health",
    "status.sync.status",
)


def listing(platform: Platform, selector: str = marks.INSTANCE) -> list[Application]:
    """List this ledger's Applications in one request, without the bulk of their status."""
    found = applications.listing(platform.argocd, _FIELDS, selector=selector)
    return [app for app in found if platform.ledger.owns(marks.of_application(app))]


def graph(platform: Platform) -> dict[str, list[str]]:
    return {app.name: Settings.of(app).depends_on for app in listing(platform)}


def of_dependants(instance: Instance, going_too: frozenset[str]) -> Risk:
    found = listing(instance.platform, marks.DEPENDS_ON + instance.code)
    # The list is a cache, and may still show one that has just been deleted.
    names = [
        app.name
        for app in found
        if app.name not in going_too and applications.find(instance.argocd, app.name, app.namespace, app.project)
    ]
    return dependants.risk(instance.code, names)


def awaiting(instance: Instance, needed: list[str], coming: frozenset[str]) -> list[Step]:
    """`coming` are those that the same task has seen to."""
    if not needed:
        return []
    platform, code = instance.platform, instance.code
    existing = graph(platform)
    ordering.refuse_cycle({**existing, code: needed})
    awaited = [name for name in needed if name not in coming]
    if missing := [name for name in awaited if name not in existing]:
        raise LifecycleError("not_found", f"{code} depends on {', '.join(missing)}, which does not exist")

    def look() -> bool | Pending:
        apps = listing(platform, f"{marks.INSTANCE} in ({','.join(awaited)})")
        ready = {app.name for app in apps if app.health == "Healthy" and not (app.terminating or app.is_temporary)}
        late = [name for name in awaited if name not in ready]
        return not late or Pending(f"waiting for {', '.join(late)} to be Healthy", {"ready": len(ready)})

    advice, waiting = Diagnosis(advice="tower_instance_info tells what is wrong with it."), instance.options.waiting
    wait = Wait(
        platform.task, code, f"the wait for what {code} depends on", waiting.for_rollout, diagnose=lambda: advice
    )
    return [Await("dependencies", functools.partial(wait.until, look))] if awaited and waiting.wait else []
