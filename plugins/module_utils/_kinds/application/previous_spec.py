"""Keeps a plain Application's last spec on it while a change is rolled out, so that a rollback survives a kill."""

from __future__ import annotations

import contextlib
import hashlib
import json

from ..._base.errors import InputError
from ..._base.task import Json
from ..._decide.comparison import compared_with_spec, equivalent, meaning
from ..._model.application import Application

# By its ending, results mask the secrets in it.
ANNOTATION = "gitops.lifecycle/previous-spec.json"
# Kubernetes allows all annotations together 256 KiB.
MOST_BYTES = 120_000


def of(app: Application) -> Json | None:
    """Return None if someone has changed the spec since."""
    with contextlib.suppress(ValueError, KeyError, TypeError):
        found = json.loads(app.annotations.get(ANNOTATION, ""))
        return dict(found["spec"]) if found["until"] == _digest(app.spec) else None
    return None


def kept(manifest: Json, live: Application) -> Json:
    if equivalent(manifest["spec"], live.spec):
        return manifest
    # A killed job has left its note, though its change went well.
    is_well = compared_with_spec(live) and (live.sync_status, live.health) == ("Synced", "Healthy")
    text = json.dumps({"spec": live.spec if is_well else of(live) or live.spec, "until": _digest(manifest["spec"])})
    if len(text) > MOST_BYTES:
        raise InputError(f"on_failure: rollback cannot keep a spec of {len(text):,} bytes. The limit is {MOST_BYTES:,}")
    return Application(manifest).annotated({ANNOTATION: text})


def dropped(app: Application) -> Json:
    return app.annotated({ANNOTATION: None})


def _digest(spec: Json) -> str:
    # The server stores 1.0 as 1.
    text = json.dumps(json.loads(json.dumps(meaning(spec)), parse_int=float), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()
