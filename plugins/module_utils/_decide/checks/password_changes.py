"""A generated password stays as long as a volume does. A plain Application's spec is its owner's to change."""

from __future__ import annotations

from ..._base.resources import Resource
from ..._model.evidence import YES, yes
from ..._model.objects import SecretKeys
from ..._model.plan import Action, Hazard, Item, Risk
from .. import secret_keys
from .base import Check

CURE = (
    "To keep them, list each in spec.ignoreDifferences, under both /data and /stringData, "
    f"and add the sync option {secret_keys.RESPECT}."
)
CHECK = Check(Hazard.PASSWORD_CHANGES, "protected", ("Nothing was changed.", CURE))


def told(name: str, keys: SecretKeys) -> str:
    return f"The source of {name} makes these at random, so each rendering changes them: {secret_keys.described(keys)}"


def items(name: str, keys: SecretKeys) -> list[Item]:
    risk = Risk(Hazard.PASSWORD_CHANGES, yes(f"{told(name, keys)}. Its volume may need the present ones"))
    return [Item(Resource(*key), Action.OVERWRITE, YES, (risk,)) for key in keys]
