"""Whatever is not a delete takes a volume only with delete_volumes. A rollback never has that."""

from __future__ import annotations

from ..._base.advice import remedy
from ..._base.resources import Resource, named
from ..._model.evidence import YES, Evidence, known, yes
from ..._model.plan import Action, Hazard, Item, Plan, Risk, is_volume_or_namespace
from .base import Check


def _judge(item: Item, plan: Plan) -> Evidence:
    resource = item.resource
    what = f"this change would delete {named([resource], explained=True)}, with its data"
    return known(item.is_yet_to_go and is_volume_or_namespace(resource), what)


_ADVICE = ("Nothing was changed.", remedy("If that data may go, set", delete_volumes=True))
CHECK = Check(Hazard.TAKES_DATA, "protected", _ADVICE, _judge, is_optional=True)


def in_doubt(resource: Resource, doubt: Evidence) -> Item:
    """For a volume whose fate cannot be told."""
    return Item(resource, Action.KEEP, YES, (doubt_about(resource, doubt),))


def doubt_about(resource: Resource, doubt: Evidence) -> Risk:
    what = f"nothing shows that the data in {resource} outlives this change"
    return Risk(Hazard.TAKES_DATA, doubt.leading_with(what))


def password(name: str, item: Item) -> Item:
    """For a Secret that goes with the Application `name`, whose volume stays."""
    what = f"this change would delete {item.resource}, whose generated password a volume of {name} may need"
    advice = ("Nothing was changed.", "To keep it, give it the sync option Delete=false.", _ADVICE[1])
    return item.at_risk([Risk(Hazard.TAKES_DATA, yes(what), advice)])


def in_move(name: str, volumes: list[Resource]) -> Item:
    """For a re-create in another cluster or namespace, which was to keep the volumes for what follows."""
    what = f"{name} would start on empty volumes, since a move does not carry {named(volumes)}"
    advice = ("Nothing was changed.", remedy("To move without the data, set", keep_volumes=False))
    return Item(volumes[0], Action.KEEP, YES, (Risk(Hazard.TAKES_DATA, yes(what), advice),))


def is_in_doubt(item: Item) -> bool:
    return any(risk.hazard is Hazard.TAKES_DATA and not risk.evidence.is_no for risk in item.risks)
