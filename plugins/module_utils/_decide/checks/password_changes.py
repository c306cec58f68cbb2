"""A generated password changes only when a task asks, and a change of what goes into it takes effect."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection

from ..._base.advice import remedy
from ..._base.resources import Key, Resource, named
from ..._model.claims import KEPT_FOR, note_of
from ..._model.evidence import YES, yes
from ..._model.objects import SecretKeys
from ..._model.plan import Action, Hazard, Item, Risk
from .. import secret_keys
from .base import Check

CURE = (
    "To keep them, list each in spec.ignoreDifferences, under both /data and /stringData, "
    f"and add the sync option {secret_keys.RESPECT}."
)
CHECK = Check(Hazard.PASSWORD_CHANGES, "protected", "Nothing was changed.")


def told(name: str, keys: SecretKeys) -> str:
    return f"the source of {name} makes these at random, so each rendering changes them: {secret_keys.described(keys)}"


def unheld(name: str, keys: SecretKeys) -> list[Item]:
    """A plain Application's spec is its owner's to change."""
    return _items(keys, f"{told(name, keys)}. Its volume may need the present ones", CURE)


def in_hook(name: str, keys: SecretKeys) -> list[Item]:
    what = f"each sync of {name} makes its hooks anew, and no value is seen to give {secret_keys.described(keys)}"
    return _items(keys, what, "To keep them, give the present ones in the values, or make that Secret no hook.")


def outdated(name: str, keys: SecretKeys) -> list[Item]:
    what = f"this change of {name} may go into keys that are partly random, and kept: {secret_keys.described(keys)}"
    return _items(keys, what, "To keep the random part, give it in the values.")


def dropped(name: str, keys: SecretKeys) -> list[Item]:
    what = f"the source of {name} no longer has keys that its volume may need: {secret_keys.described(keys)}"
    return _items(keys, what, CURE)


def renamed(name: str, keys: SecretKeys, successors: SecretKeys) -> list[Item]:
    what = f"{name} would make {secret_keys.described(successors)} at random, and drop {secret_keys.described(keys)}"
    return _items(keys, what, "If its volume needs the present one under the new name, give that in the values.")


def beyond_rollback(name: str, keys: SecretKeys) -> list[Item]:
    what = f"the values of {name} now give what no rollback can bring back: {secret_keys.described(keys)}"
    return _items(keys, what, "Give them in a task without on_failure: rollback.")


def pruned(name: str, keys: SecretKeys) -> list[Item]:
    what = f"auto-sync of {name} would prune what its volumes may need: {secret_keys.described(keys)}"
    return _items(
        keys, what, "To keep them, turn its prune off, or give that Secret or its owner the sync option Prune=false."
    )


def after_self_heal(name: str, keys: SecretKeys) -> list[Item]:
    what = f"after the self-heal of {name}, this version of Argo CD may not hold {secret_keys.described(keys)}"
    return _items(keys, what, f"To keep them, sync {name} first, with argocd_sync and always: true.")


def forgotten(keys: SecretKeys, claims: list[Resource]) -> list[Item]:
    what = f"Replace=true would have {secret_keys.described(keys)} forget {named(claims)}, which no pod mounts then"
    return _items(keys, what, f"To keep them, have the chart annotate it with {KEPT_FOR}: {note_of(claims)[KEPT_FOR]}.")


def recreated(keys: SecretKeys) -> list[Item]:
    what = f"a Secret that is made anew gets other values for {secret_keys.described(keys)}"
    return _items(keys, what, "To keep them, give the present ones in the values.")


def in_recreate(planned: list[Item], generated: SecretKeys, kept: Collection[Key]) -> list[Item]:
    """For the Secrets that the delete takes, which no hold saves. `planned` and `generated` are those of an update."""
    lost = {key: names for key, names in generated.items() if key not in kept}
    others = [item for item in planned if item.resource.key not in {*kept, *lost}]
    return recreated(lost) + [item for item in others if any(risk.hazard is CHECK.hazard for risk in item.risks)]


def without_rotation(items: list[Item]) -> list[Item]:
    """The rotate_secrets of a task on a parent does not reach its children, so that is no way out."""

    def fitted(risk: Risk) -> Risk:
        if risk.hazard is not Hazard.PASSWORD_CHANGES or not isinstance(risk.advice, tuple):
            return risk
        return dataclasses.replace(risk, advice=tuple(each for each in risk.advice if isinstance(each, str)))

    return [dataclasses.replace(item, risks=tuple(map(fitted, item.risks))) for item in items]


def _items(keys: SecretKeys, what: str, cure: str) -> list[Item]:
    advice = (
        "Nothing was changed.",
        cure,
        remedy("To let them change, set", rotate_secrets=secret_keys.as_option(keys)),
    )
    return [
        Item(Resource(*key), Action.OVERWRITE, YES, (Risk(Hazard.PASSWORD_CHANGES, yes(what), advice),)) for key in keys
    ]
