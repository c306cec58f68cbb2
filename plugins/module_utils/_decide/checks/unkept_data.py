"""Even a delete needs delete_volumes for volumes that it cannot name, or for the password of a volume that stays."""

from __future__ import annotations

from ..._base.advice import remedy
from ..._base.resources import Resource
from ..._base.task import Json
from ..._model.evidence import Cause, unknown, yes
from ..._model.plan import Hazard, Risk
from ..permitted import hidden_kinds
from .base import Check

_REMEDY = remedy("If that data may go, set", delete_volumes=True)
CHECK = Check(Hazard.UNKEPT_DATA, "protected", ("Nothing was changed.", _REMEDY), is_optional=True)


def if_hidden(maker: Resource, project: str, rules: Json | None) -> list[Risk]:
    """Argo CD shows no object of a kind that the project does not permit, and nothing below one."""
    if not (kinds := " and ".join(hidden_kinds(rules, maker))):
        return []
    what = f"nothing shows which volumes {maker} has, since the project {project} does not permit {kinds}"
    advice = (f"Nothing was changed. Permit {kinds} in that project.", _REMEDY)
    return [Risk(Hazard.UNKEPT_DATA, unknown(Cause.PROJECT_REFUSES, what), advice)]


def password(secret: Resource) -> Risk:
    what = f"{secret} would go with its owner, and a volume that stays may need its password"
    keep = "To keep both, give that owner the sync option Delete=false first."
    return Risk(Hazard.UNKEPT_DATA, yes(what), ("Nothing was changed.", keep, _REMEDY))
