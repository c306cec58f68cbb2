"""A project, a cluster, a key or an organisation stays while something uses it."""

from __future__ import annotations

from ..._base.resources import MOST_NAMED
from ..._model.evidence import known
from ..._model.plan import Hazard, Risk
from .base import Check

CHECK = Check(Hazard.IN_USE, "protected", "Delete or move them first.")


def by_applications(subject: str, names: list[str]) -> Risk:
    shown = ", ".join(names[:MOST_NAMED]) + (" and more" if len(names) > MOST_NAMED else "")
    advice = "Delete or move them first: without it Argo CD can no longer remove what they have deployed."
    return Risk(Hazard.IN_USE, known(bool(names), f"{subject} is in use by {shown}"), advice, {"applications": names})
