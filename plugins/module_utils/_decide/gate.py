"""What the create gate says when it is shut."""

from __future__ import annotations

import dataclasses

from .._base.advice import remedy
from .._base.errors import LifecycleError
from .._base.waiting import Diagnosis
from .._model.options import WaitOptions
from .phases import Request

WAIT_ADVICE = ("Run again when it has ended.", remedy("To wait for that, set", if_deleting="wait"))


def request_of(waiting: WaitOptions) -> Request:
    return Request.PRESENT_AFTER_DELETE if waiting.awaits_delete else Request.PRESENT


def delete_in_progress(name: str, started: str, diagnosis: Diagnosis) -> LifecycleError:
    advised = dataclasses.replace(diagnosis, advice=(WAIT_ADVICE, diagnosis.advice))
    return advised.error("delete_in_progress", f"delete of {name} still in progress ({started})")


def still_there(name: str, uid: str) -> LifecycleError:
    return LifecycleError("conflict", f"{name} still has the uid {uid}, which was to be replaced")
