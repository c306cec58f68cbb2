"""Plans what a sync does to volumes and passwords, whoever starts it: we, auto-sync, a parent or a set."""

from __future__ import annotations

import dataclasses
import functools
import itertools

from ..._argocd import hazards, passwords, prune
from ..._argocd.handle import AppHandle
from ..._argocd.owned_objects import inventory
from ..._argocd.passwords import Examination
from ..._argocd.preview import Preview, UnavailableError
from ..._base.errors import InputError
from ..._base.options import nearest
from ..._base.resources import Key, Resource
from ..._decide import losses, outages, pruning, secret_keys, suspension, takeover
from ..._decide.checks import in_outage, password_changes, takes_data
from ..._model.application import Application
from ..._model.evidence import YES, Cause, unknown
from ..._model.goal import Sparing
from ..._model.objects import (
    Effects,
    Inventory,
    Managed,
    Outliving,
    Owned,
    Passwords,
    SecretKeys,
    Upcoming,
    ValuesChange,
)
from ..._model.operation_options import OperationOptions
from ..._model.operators import may_make_volumes
from ..._model.plan import Action, Item, is_secret, is_volume_or_namespace


@dataclasses.dataclass(frozen=True)
class Stake:
    """The data of one live Application. `recorded` are claims that Argo CD may no longer show."""

    handle: AppHandle
    options: OperationOptions
    recorded: tuple[Resource, ...] = ()
    # Only an instance has these.
    values: ValuesChange | None = None
    # What one that is yet to be created will take over.
    inherited: Inventory | None = None
    _caught_up: set[Key] = dataclasses.field(default_factory=set, init=False)

    @functools.cached_property
    def found(self) -> Inventory:
        found = self.inherited or suspension.as_running(self.handle.app, inventory(self.handle))
        if not self.options.preflight:
            return found
        # The delete of a re-create will have taken all else.
        data = [each for each in found.objects if is_volume_or_namespace(each.resource) or is_secret(each.resource)]
        return dataclasses.replace(found, objects=data)

    def catch_up(self, going: list[Resource]) -> None:
        """Have `found` show what these have lately made."""
        if due := [each for each in going if each.key not in self._caught_up]:
            self._caught_up.update(each.key for each in due)
            if prune.catch_up(self.handle, due, self.found):
                del vars(self)["found"]

    def in_own_sync(self, upcoming: Upcoming, preview: Preview) -> tuple[list[Item], Passwords]:
        """Plan what is in the source. A prune, and the Applications below, are planned apart."""
        self.catch_up([*filter(may_make_volumes, pruning.leaving(self.handle.app, upcoming.rendered))])
        handle, found = self.handle, self.found
        if not found.seen.is_yes and handle.app.may_have_volumes:
            return [takes_data.in_doubt(handle.app.as_resource(), found.seen)], Passwords()
        self._require_rotatable(upcoming)
        items = prune.with_cascades(handle, losses.foreseen(upcoming, found)) + self._of_made_data(upcoming)
        try:
            has_volume = found.has_volume or bool(self.recorded) or takeover.may_meet_volumes(upcoming.rendered)
            more, keys = Examination(handle, preview, upcoming, found, self.options, has_volume, self.values).plan()
        except UnavailableError as error:
            blind = self.blindly(upcoming.app, str(error.advice))
            more, keys = blind.items, blind.passwords
        return items + more + password_changes.forgotten(*losses.replaced_notes(upcoming, found, keys.generated)), keys

    def in_prune(self, upcoming: Upcoming, preview: Preview, removed: list[Resource]) -> tuple[list[Item], SecretKeys]:
        """Plan what leaves the source, of which the task asks to prune the `removed`. Give the passwords among it."""
        app, new = self.handle.app, upcoming.app
        leaving = pruning.leaving(app, upcoming.rendered)
        keys = {each.key for each in leaving}
        asked = leaving if new.prunes else [each for each in removed if each.key in keys]
        self.catch_up(asked)
        is_at_stake = any(map(is_secret, asked)) and (self.found.has_volume or self.recorded)
        found = passwords.of_the_data(self.handle, preview, self.found) if is_at_stake else {}
        # An instance's Secret that had left before was examined then.
        extra = {each.key for each in app.extra if self.values and each.key not in secret_keys.kept(app)}
        generated = {key: names for key, names in found.items() if key in keys - extra}
        # The objects are those of the present spec, but the new policy decides their fate.
        judged = Application({**app.raw, "spec": {**app.spec, "syncPolicy": new.spec.get("syncPolicy")}})
        generated = self._unless_rotated(generated)
        sparing = self.options.sparing(generated, self.recorded)
        return prune.plan(AppHandle(self.handle.argocd, judged), leaving, asked, sparing), generated

    def sparing_all_secrets(self) -> Sparing:
        """Once a Secret has left the source, no rendering tells whether that had generated it."""
        keys = self._unless_rotated(secret_keys.of(each.resource for each in self.found.objects))
        return self.options.sparing(keys, self.recorded)

    def outliving(self, pruned: list[Resource], rendered: list[Managed]) -> Outliving:
        found = self.found
        return Outliving(self.handle.app, pruning.stranded(pruned, found), pruning.unmounted(pruned, found, rendered))

    def blindly(self, new: Application, why: str) -> Effects:
        """Without a rendering, an instance holds each key, and whatever else may lose data is refused."""
        task, found = self.handle.argocd.task, self.found
        if task.check_mode and not task.previews:
            return Effects(is_exact=False)
        live = secret_keys.of(each.resource for each in found.objects if not each.parents) if self.values else {}
        keys = Passwords(first=secret_keys.without(live, secret_keys.kept(new)))
        # Its status tells whether its source is a chart, but not whether another folder is.
        status = self.handle.app.status if self.handle.app.folders == new.folders else {}
        holding = Application({**secret_keys.holding(new.raw, keys), "status": status})
        doubt = unknown(Cause.FORBIDDEN, f"it cannot be previewed. {why}".rstrip("."))
        exposed = losses.at_stake(self.handle.app, found) if losses.is_exposed(holding, found) else []
        items = [takes_data.in_doubt(each, doubt) for each in exposed]
        if not found.seen.is_yes and outages.is_exposed(self.handle.app, new):
            items.append(in_outage.item(self.handle.app.as_resource(), found.seen.detail))
        # Any mount may go. In an outage, nothing can be marked.
        outliving = [Outliving(self.handle.app, [], found.borrowed)] if found.seen.is_yes else []
        return Effects(items, is_exact=False, passwords=keys, outliving=outliving)

    def _of_made_data(self, upcoming: Upcoming) -> list[Item]:
        """Plan the passwords, and the volumes out of sight, of the owners that the sync replaces or scales down."""
        handle, takers = self.handle, dict(losses.takers(upcoming, self.found))
        replaced = [each for each, going in takers.items() if each.key in {one.key for one in going}]
        needed = pruning.needed_secrets(replaced, self.found, self.options.sparing((), self.recorded))
        return password_changes.recreated(secret_keys.of(itertools.chain(*needed.values()))) + [
            Item(each, Action.KEEP, YES, (risk,))
            for each in takers
            for risk in hazards.of_hidden_data(handle.argocd, handle.app, each, self.found)
        ]

    def _unless_rotated(self, generated: SecretKeys) -> SecretKeys:
        live = secret_keys.of(each.resource for each in self.found.objects)
        names = {key: generated[key] or live.get(key, frozenset()) for key in generated}
        staying = secret_keys.not_among(names, self.options.rotate_secrets)
        return {key: generated[key] for key in staying}

    def _require_rotatable(self, upcoming: Upcoming) -> None:
        """No sync writes a Secret that an operator has made. It can only go with its owner."""
        going = pruning.leaving(self.handle.app, upcoming.rendered)
        going += [each for each, _ in losses.takers(upcoming, self.found)]
        # For a plain Application the option only permits a change.
        secrets = [each.resource for each in self.found.objects if not (each.parents and self.values)]
        secrets += pruning.family(going, self.found)
        secrets += [each.target for each in upcoming.rendered if each.target]
        known = secret_keys.as_option(secret_keys.union(*(secret_keys.of([each]) for each in secrets)))
        for entry in [each for each in self.options.rotate_secrets if each not in known]:
            what = f"rotate_secrets: {upcoming.app.name} has no key {entry}{nearest(entry, known)}"
            raise InputError(what, advice="Give each as <Secret>/<key>.")


def of_inherited(preview: Preview, upcoming: Upcoming, found: list[Resource], options: OperationOptions) -> list[Item]:
    """Plan what the first sync does to the data among these, which it takes over."""
    data = [Owned(each) for each in found if is_secret(each) or is_volume_or_namespace(each)]
    if not (data and preview.handle):
        return []
    return Stake(preview.handle, options, inherited=Inventory(data)).in_own_sync(upcoming, preview)[0]
