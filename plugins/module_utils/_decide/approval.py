"""Delete=confirm: objects that go only once someone has approved."""

from __future__ import annotations

from .._base.clock import parse_time
from .._base.errors import LifecycleError
from .._base.resources import Resource
from .._base.waiting import Diagnosis
from .._model.application import Application, is_missing

APPROVAL = "argocd.argoproj.io/deletion-approved"
# Argo CD wants an approval from after the DELETE. Before a DELETE, only a recent one can be meant for it.
VALID_SECONDS = 3600


def flagged(app: Application) -> list[Resource]:
    """List the objects for which Argo CD itself holds a cascade."""
    entries = [entry for entry in app.resources if entry.get("requiresDeletionConfirmation") and not is_missing(entry)]
    return list(map(Resource.from_entry, entries))


def is_approved(app: Application, now: float) -> bool:
    try:
        if app.terminating:
            earliest = parse_time(app.metadata["deletionTimestamp"])
        else:
            # One from before the last sync was for that sync's prune.
            stamps = [app.metadata.get("creationTimestamp"), app.last_sync.get("finishedAt")]
            earliest = max(now - VALID_SECONDS, *(parse_time(each) for each in stamps if each))
        return parse_time(app.annotations.get(APPROVAL, "")) >= earliest
    except (ValueError, TypeError):
        return False


def awaited(app: Application, now: float) -> list[Resource]:
    """List the objects for whose approval a cascade waits, or would."""
    return [] if app.is_held_for_hook or is_approved(app, now) else flagged(app)


def error(app: Application, resources: list[Resource]) -> LifecycleError:
    blockers = [each.because("its deletion must be confirmed") for each in resources]
    return Diagnosis(blockers, advice=advice_for(app)).error(
        "awaiting_approval", f"delete of {app.name} awaits approval"
    )


def advice_for(app: Application) -> str:
    return (
        f"Approve with `argocd app confirm-deletion {app.name}`, or set the annotation {APPROVAL} on the Application "
        "to the current time (RFC 3339); then delete again within an hour. Force does not override this."
    )
