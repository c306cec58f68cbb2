"""Even a delete needs delete_volumes for volumes that it cannot name, or for the password of a volume that stays."""

from __future__ import annotations

from ..._base.advice import remedy
from ..._base.resources import Resource
from ..._base.task import Json
from ..._model.evidence import Cause, unknown, yes
from ..._model.plan import Hazard, Risk
from ..permitted import hidden_kinds, hidden_owners
from .base import Check

KEEP_OWNER = "To keep it, give its owner the sync option Delete=false first."
_REMEDY = remedy("If that data may go, set", delete_volumes=True)
CHECK = Check(Hazard.UNKEPT_DATA, "protected", ("Nothing was changed.", _REMEDY), is_optional=True)


def if_hidden(maker: Resource, project: str, rules: Json | None) -> list[Risk]:
    """Argo CD shows no object of a kind that the project does not permit, and nothing below one."""
    return _doubts(f"which volumes {maker} has", project, hidden_kinds(rules, maker))


def if_owner_is_hidden(shared: Resource, project: str, rules: Json | None) -> list[Risk]:
    """It stays only if its other owner is not below what goes."""
    return _doubts(f"whether {shared} stays with its other owner", project, hidden_owners(rules, shared))


def _doubts(question: str, project: str, hidden: list[str]) -> list[Risk]:
    if not hidden:
        return []
    kinds = " and ".join(filter(None, [", ".join(hidden[:-1]), hidden[-1]]))
    what = f"nothing shows {question}, since the project {project} does not permit {kinds}"
    advice = ("Nothing was changed. Permit that in the project.", _REMEDY)
    return [Risk(Hazard.UNKEPT_DATA, unknown(Cause.PROJECT_REFUSES, what), advice)]


def password(secret: Resource) -> Risk:
    what = f"{secret} would go with its owner, and a volume that stays may need its password"
    return Risk(Hazard.UNKEPT_DATA, yes(what), ("Nothing was changed.", KEEP_OWNER, _REMEDY))
