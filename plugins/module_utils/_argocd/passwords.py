"""Finds which keys of Secrets a chart makes at random, and plans what a change does about them."""

from __future__ import annotations

import contextlib
import dataclasses
import functools

from .._base import clear_secrets
from .._base.errors import LifecycleError
from .._base.masking import texts, words_in
from .._base.resources import Resource
from .._base.task import Json
from .._decide import losses, pruning, renderings, secret_keys, shapes
from .._decide.checks import password_changes
from .._model.objects import Inventory, Managed, Passwords, SecretKeys, Upcoming, ValuesChange
from .._model.operation_options import OperationOptions
from .._model.plan import Item, is_secret
from .handle import AppHandle, RenderError
from .owned_objects import as_compared
from .preview import Preview, UnavailableError
from .questions import IS_SALTED_HASH, Questions

# Each costs a request for each key of a hook.
MOST_GUESSES = 80


@dataclasses.dataclass(frozen=True)
class Examination:
    """`handle` shows the live objects. With `values` we hold what is generated. Without, only its own spec does."""

    handle: AppHandle
    preview: Preview
    upcoming: Upcoming
    found: Inventory
    options: OperationOptions
    has_volume: bool
    values: ValuesChange | None = None

    def plan(self) -> tuple[list[Item], Passwords]:
        upcoming, app = self.upcoming, self.upcoming.app
        equal, differing, new = secret_keys.compared(upcoming.rendered)
        differing = self._unrotated(differing)
        items, passwords = (
            self._of_instance(equal, differing, new, self.values) if self.values else self._of_plain(differing)
        )
        hooks, former = losses.hook_secrets(upcoming, self.found)
        keys = self._unrotated(secret_keys.of(former))
        if self.values:
            passwords = dataclasses.replace(passwords, first=secret_keys.union(passwords.first, keys))
        elif self.has_volume and self._may_be_random:
            unheld = secret_keys.without(keys, secret_keys.held(app, keys))
            items += password_changes.unheld(app.name, self._unexplained(former, unheld))
        if (self.values or self.has_volume) and self._may_be_random:
            items += password_changes.in_hook(app.name, self._unexplained(hooks, secret_keys.of(hooks)))
        return items, passwords

    @property
    def _may_be_random(self) -> bool:
        return self.upcoming.app.may_be_random or self.preview.may_be_random

    @property
    def _questions(self) -> Questions:
        return Questions(self.preview, self.upcoming.spec)

    def _unrotated(self, keys: SecretKeys) -> SecretKeys:
        return secret_keys.not_among(keys, self.options.rotate_secrets)

    def _of_plain(self, differing: SecretKeys) -> tuple[list[Item], Passwords]:
        app, questions = self.upcoming.app, self._questions
        if not self._may_be_random:
            return [], Passwords()
        held = secret_keys.held(app, differing)
        # An entry for /data alone holds nothing that the chart writes as stringData.
        in_data = secret_keys.without(secret_keys.held(app, differing, ["data"]), held)
        held = secret_keys.union(held, secret_keys.without(in_data, questions.written_as_strings(in_data)))
        lost = questions.varying(secret_keys.without(differing, held))
        if lost and not self.has_volume:
            self.handle.argocd.task.warn(f"Note that {password_changes.told(app.name, lost)}. {password_changes.CURE}")
        if not self.has_volume:
            return [], Passwords()
        leaving = secret_keys.without(self._leaving, secret_keys.held(app, self._leaving, ["data"]))
        items = password_changes.unheld(app.name, lost) + password_changes.dropped(app.name, leaving)
        return items, Passwords(secret_keys.union(held, lost))

    def _of_instance(
        self, equal: SecretKeys, differing: SecretKeys, new: SecretKeys, values: ValuesChange
    ) -> tuple[list[Item], Passwords]:
        app, rendered, warn = self.upcoming.app, self.upcoming.rendered, self.handle.argocd.task.warn
        live = secret_keys.of(each.live for each in rendered if each.live)
        kept, hidden = secret_keys.without(secret_keys.kept(app), secret_keys.unsettled(app)), self._hidden(values)
        given = self._given(secret_keys.common(differing, kept)) if hidden or values.is_stored else {}
        fresh = self._questions.varying(secret_keys.without(differing, kept))
        held = secret_keys.union(secret_keys.without(secret_keys.common(differing, kept), given), fresh)
        first = {each.key: new[each.key] for each in rendered if each.key in new and not each.live}
        fixed = secret_keys.common(
            secret_keys.union(equal, secret_keys.without(differing, held)), secret_keys.kept(app)
        )
        added = secret_keys.without(new, first)
        outdated = self._outdated(held, values, hidden) if held else {}
        if held and not outdated:
            outdated = self._may_have_a_new_secret(held, values, is_used=held != differing or bool(new))
        items = password_changes.outdated(app.name, outdated)
        items += password_changes.beyond_rollback(app.name, given if self.options.waiting.rolls_back else {})
        successors = self._questions.varying({key: added[key] for key in added if key in self._leaving})
        items += password_changes.renamed(app.name, {key: self._leaving[key] for key in successors}, successors)
        if self.has_volume and (missing := secret_keys.described(secret_keys.common(new, kept))):
            warn(f"These are no longer there, so the volumes of {app.name} meet new ones: {missing}.")
        generated = secret_keys.union(held, given, self._leaving)
        released = secret_keys.union(fixed, secret_keys.among(live, self.options.rotate_secrets), added)
        return items, Passwords(generated, secret_keys.without(first, kept), released)

    def _given(self, kept: SecretKeys) -> SecretKeys:
        """Pick those that the values now give. A new chart that makes a key constant has given nothing."""
        fixed, spec = secret_keys.without(kept, self._questions.varying(kept)), self.upcoming.spec
        earlier = renderings.with_charts_of(spec, self.handle.app.deployed_spec or spec)
        if fixed and earlier != spec and self._renders(earlier):
            fixed = secret_keys.without(fixed, Questions(self.preview, earlier).varying(fixed))
        return self._questions.matching(fixed, 'any(. != "")')

    def _outdated(self, held: SecretKeys, values: ValuesChange, hidden: set[str]) -> SecretKeys:
        """Pick those that are partly random, and whose other part is to change, or cannot be told from that."""
        questions = self._questions
        if not (self.handle.app.has_deployed or {*texts(values.after)} != {*texts(values.before)}):
            return {}
        unsure, found = questions.matching(held, f'any({shapes.fine()} != "")'), SecretKeys()
        for shape in (shapes.fine(hidden), shapes.COARSE, shapes.UNNAMED):
            unsure = questions.matching(unsure, shapes.HAS_SETTINGS) if shape == shapes.UNNAMED else unsure
            earlier = Questions(self.preview, self._deployed) if unsure and self._deployed else None
            reshaped, unsure = questions.reshaped(unsure, shape, earlier)
            found = secret_keys.union(found, reshaped)
        has_new_secret = clear_secrets.values(values.after, values.before)
        return secret_keys.union(found, unsure, questions.matching(held, IS_SALTED_HASH) if has_new_secret else {})

    def _may_have_a_new_secret(self, held: SecretKeys, values: ValuesChange, *, is_used: bool) -> SecretKeys:
        """A key that takes a secret in grows with it, unless it is a digest. `is_used` if another key changes too."""
        # What looks random is left out of a key's shape, whatever its name.
        if not (
            secrets := clear_secrets.values(values.after, values.before)
            | {*filter(shapes.random_runs, self._hidden(values))}
        ):
            return {}
        questions, is_used = self._questions, is_used or secrets <= words_in([*self.upcoming.rendering.values()])
        stretched = renderings.with_values(self.upcoming.spec, shapes.stretched(values.after, secrets))
        if self._renders(stretched):
            found = doubtful = SecretKeys()
            for test in (shapes.HAS_STRETCHED, shapes.IS_STRETCHED):
                grown = Questions(self.preview, stretched).matching(secret_keys.without(held, found), test)
                found = secret_keys.union(found, secret_keys.without(grown, questions.matching(grown, test)))
        else:
            found, doubtful = {}, questions.matching(held, shapes.IS_NO_PEM)
        digests = questions.matching(held, shapes.HAS_DIGEST)
        # A digest without a salt beside it is nearly always one of something random.
        bare = questions.matching(digests, shapes.IS_BARE_DIGEST)
        found, doubtful = (
            secret_keys.union(found, secret_keys.without(digests, bare)),
            secret_keys.union(doubtful, bare),
        )
        if doubtful and is_used:
            told = secret_keys.described(doubtful)
            self.handle.argocd.task.warn(f"These are kept. If the new secret goes into one too, rotate that: {told}.")
        return secret_keys.union(found, {} if is_used else doubtful)

    def _hidden(self, values: ValuesChange) -> set[str]:
        """Collect the new texts that are secrets, or that the chart shows nowhere."""
        fresh = {*texts(values.after)} - {*texts(values.before)}
        return (fresh - words_in([*self.upcoming.rendering.values()])) | clear_secrets.values(
            values.after, values.before
        )

    @functools.cached_property
    def _deployed(self) -> Json | None:
        """The spec of the last sync, if that still renders."""
        spec = self.handle.app.deployed_spec
        return spec if spec and self._renders(spec) else None

    def _renders(self, spec: Json) -> bool:
        with contextlib.suppress(RenderError):
            self.preview.manifests(spec)
            return True
        return False

    @functools.cached_property
    def _leaving(self) -> SecretKeys:
        """The keys that leave a Secret which stays, unless an earlier source renders them as they are."""
        found = secret_keys.leaving(self.upcoming.rendered) if self.has_volume else {}
        found, app = self._unrotated(found), self.handle.app
        if found and self._deployed:
            equal, differing, _ = secret_keys.compared(self.preview.managed(self._deployed))
            # What we hold may have left the source long ago.
            long_gone = secret_keys.without(secret_keys.kept(app), differing)
            found = secret_keys.without(found, secret_keys.union(equal, long_gone))
        if found and self._renders(app.spec):
            # A sync that has failed, or was only of some objects, is in no history.
            found = secret_keys.without(found, secret_keys.compared(self.preview.managed(app.spec))[0])
        return found

    def _unexplained(self, secrets: list[Resource], keys: SecretKeys) -> SecretKeys:
        """Without a comparison, a key counts as generated unless the live one is a text that the source has."""
        if not (keys := self._unrotated(keys)):
            return {}
        before, after = ([each.get("helm") for each in app.sources] for app in (self.handle.app, self.upcoming.app))
        before, after = (self.values.before, self.values.after) if self.values else (before, after)
        # One that the values no longer give will be made up.
        dropped = clear_secrets.dropped(before, after)
        likely = ["", *clear_secrets.values([after, before]), *self.handle.helm_parameters(), *texts([after, before])]
        others = sorted(
            {*texts([each for key, each in self.upcoming.rendering.items() if key[1] != "Secret"])}, key=len
        )
        guesses = [each for each in dict.fromkeys([*likely, *others]) if each not in dropped][:MOST_GUESSES]
        explained = {
            each.key: frozenset(
                name
                for name in keys.get(each.key, ())
                if any(self.handle.has_text(each, name, text) for text in guesses)
            )
            for each in secrets
        }
        return secret_keys.without(keys, explained)


def of_the_data(handle: AppHandle, preview: Preview, found: Inventory) -> SecretKeys:
    """Find the keys that a new rendering would not bring back. A Secret that cannot be compared comes without keys."""
    app, task = handle.app, handle.argocd.task
    live = [each.resource.key for each in found.objects if is_secret(each.resource) and not (each.parents or each.hook)]
    sure = secret_keys.union(secret_keys.kept(app), {each.key: frozenset() for each in pruning.made_passwords(found)})
    if not live or (task.check_mode and not task.previews):
        return sure
    compared = list[Managed]()
    try:
        if secret_keys.has_secrets(app):
            compared = preview.managed(app.spec) if app.may_be_random else as_compared(handle)
    except LifecycleError as error:
        # A delete must reach its own stall, which force can end.
        if not isinstance(error, UnavailableError) and error.reason not in ("stalled", "invalid_input"):
            raise
    known = {each.key for each in compared} if app.may_be_random else {each.key for each in app.rendered}
    unknown = {key: frozenset[str]() for key in live if key not in known}
    return secret_keys.union(sure, secret_keys.only_live(compared), unknown)
