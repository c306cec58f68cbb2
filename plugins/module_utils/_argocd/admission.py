"""How our writes pass the admission guard. We learn of the guard when it refuses one, and send that again with a stamp.

A stamp holds the Application's uid, so it is void on a successor. Its random end tells our write from one that only
carries an earlier stamp along.
"""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from typing import Callable, TypeVar

from .._base.errors import RequestError
from .._base.task import Json

T = TypeVar("T")
STAMP = "gitops.lifecycle/admit"
POLICY_PREFIX = "gitops-lifecycle-"
# The first releases the Application for a DELETE with its cascade, the second for one without.
DELETE, REMOVE, UPDATE = "delete", "remove", "update"


def has_refused(error: RequestError) -> bool:
    return f"ValidatingAdmissionPolicy '{POLICY_PREFIX}" in error.quote


def admitted(plainly: Callable[[], T], otherwise: Callable[[], T]) -> T:
    try:
        return plainly()
    except RequestError as error:
        if not has_refused(error):
            raise
    return otherwise()


def stamped(manifest: Json, uid: str, purpose: str) -> Json:
    annotations = {**(manifest["metadata"].get("annotations") or {}), STAMP: _stamp(uid, purpose)}
    return {**manifest, "metadata": {**manifest["metadata"], "annotations": annotations}}


def is_released(annotations: Mapping[str, str], uid: str) -> bool:
    return annotations.get(STAMP, "").startswith(f"{uid}/{DELETE}/")


def stamping(uid: str) -> Json:
    """Make the step of a JSON patch."""
    return {"op": "add", "path": f"/metadata/annotations/{STAMP.replace('/', '~1')}", "value": _stamp(uid, DELETE)}


def _stamp(uid: str, purpose: str) -> str:
    return f"{uid}/{purpose}/{secrets.token_hex(4)}"
