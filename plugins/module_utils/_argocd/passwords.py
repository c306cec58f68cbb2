"""Finds which keys of Secrets a chart makes at random, and plans what a change does about them."""

from __future__ import annotations

import dataclasses

from .._base import clear_secrets
from .._base.errors import LifecycleError
from .._base.masking import disguised, secret_values, texts
from .._base.resources import Resource
from .._decide import losses, secret_keys
from .._decide.checks import password_changes
from .._model.objects import Inventory, Passwords, SecretKeys, Upcoming, ValuesChange
from .._model.operation_options import OperationOptions
from .._model.plan import Item, is_secret
from .handle import AppHandle
from .preview import Preview, UnavailableError
from .questions import IS_SALTED_HASH, Questions, contains_any, equals_any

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
        _, differing, new = secret_keys.compared(upcoming.rendered)
        differing = secret_keys.without(differing, self._rotated(differing))
        items, passwords = self._of_instance(differing, new, self.values) if self.values else self._of_plain(differing)
        hooks, former = losses.hook_secrets(upcoming, self.found)
        keys = secret_keys.without(secret_keys.of(former), self._rotated(secret_keys.of(former)))
        if self.values:
            passwords = dataclasses.replace(passwords, first=secret_keys.union(passwords.first, keys))
        elif self.has_volume and app.may_be_random:
            unheld = secret_keys.without(keys, secret_keys.held(app, keys))
            items += password_changes.unheld(app.name, self._unexplained(former, unheld))
        if (self.values or self.has_volume) and app.may_be_random:
            items += password_changes.in_hook(app.name, self._unexplained(hooks, secret_keys.of(hooks)))
        return items, passwords

    @property
    def _questions(self) -> Questions:
        return Questions(self.preview, self.upcoming.spec)

    def _rotated(self, keys: SecretKeys) -> SecretKeys:
        return secret_keys.among(keys, self.options.rotate_secrets)

    def _of_plain(self, differing: SecretKeys) -> tuple[list[Item], Passwords]:
        app, questions = self.upcoming.app, self._questions
        if not app.may_be_random:
            return [], Passwords()
        held = secret_keys.held(app, differing)
        # An entry for /data alone holds nothing that the chart writes as stringData.
        in_data = secret_keys.without(secret_keys.held(app, differing, ["data"]), held)
        held = secret_keys.union(held, secret_keys.without(in_data, questions.written_as_strings(in_data)))
        lost = questions.varying(secret_keys.without(differing, held))
        if lost and not self.has_volume:
            self.handle.argocd.task.warn(f"Note that {password_changes.told(app.name, lost)}. {password_changes.CURE}")
        return password_changes.unheld(app.name, lost if self.has_volume else {}), Passwords(
            held if self.has_volume else {}
        )

    def _of_instance(
        self, differing: SecretKeys, new: SecretKeys, values: ValuesChange
    ) -> tuple[list[Item], Passwords]:
        app, rendered = self.upcoming.app, self.upcoming.rendered
        live = secret_keys.of(each.live for each in rendered if each.live)
        kept = secret_keys.without(secret_keys.kept(app), secret_keys.unsettled(app))
        fresh = self._questions.varying(secret_keys.without(differing, kept))
        held = secret_keys.union(secret_keys.common(differing, kept), fresh)
        given, outdated = self._reached_by(values, held, fresh) if held else ({}, {})
        first = {each.key: new[each.key] for each in rendered if each.key in new and not each.live}
        fixed = secret_keys.common(secret_keys.without(differing, held), secret_keys.kept(app))
        released = secret_keys.union(given, fixed, self._rotated(live), secret_keys.without(new, first))
        items = password_changes.outdated(app.name, outdated)
        items += password_changes.beyond_rollback(app.name, given if self.options.waiting.rolls_back else {})
        if self.has_volume and (missing := secret_keys.described(secret_keys.common(new, kept))):
            self.handle.argocd.task.warn(
                f"These are no longer there, so the volumes of {app.name} meet new ones: {missing}."
            )
        return items, Passwords(held, secret_keys.without(first, kept), released)

    def _reached_by(self, values: ValuesChange, held: SecretKeys, varying: SecretKeys) -> tuple[SecretKeys, SecretKeys]:
        """Find the held keys that the values now give, and those that are partly random and have a changed value."""
        names = {each.key[3] for each in self.upcoming.rendered}
        # Below a key such as `secret`, a value may only be part of a name.
        secrets = {each for each in secret_values(values.after) if not any(each in name for name in names)}
        secrets |= clear_secrets.values(values.after) - names
        changed = sorted({*texts(values.after)} - {*texts(values.before)})
        everything = sorted({*texts(values.after)}, key=lambda each: (each not in secrets, each))
        # No secret goes into a question.
        parts, news, wholes = disguised([[*secrets, *changed], changed, everything], secrets)
        questions = Questions(self.preview, values.inline(secrets))
        reached = questions.matching(held, f"{equals_any(wholes)} or {contains_any(parts)}")
        mixed = secret_keys.union(
            secret_keys.common(reached, varying), self._questions.varying(secret_keys.without(reached, varying))
        )
        given, has_new_secret = secret_keys.without(reached, mixed), bool(secrets.intersection(changed))
        dependent = questions.matching(mixed, contains_any(news))
        outdated = secret_keys.without(dependent, questions.matching(dependent, contains_any(news), live=True))
        if has_new_secret:
            outdated = secret_keys.union(outdated, questions.matching(secret_keys.without(held, given), IS_SALTED_HASH))
        _, differing, new = secret_keys.compared(self.upcoming.rendered)
        if has_new_secret and not (given or outdated or new or secret_keys.without(differing, held)):
            self.handle.argocd.task.warn(
                f"A changed secret of {self.upcoming.app.name} shows in no Secret. If it goes into one of these, which "
                f"are kept, it arrives only with rotate_secrets: {secret_keys.described(held)}."
            )
        return given, outdated

    def _unexplained(self, secrets: list[Resource], keys: SecretKeys) -> SecretKeys:
        """Without a comparison, a key counts as generated unless the live one is a text that the source has."""
        if not (keys := secret_keys.without(keys, self._rotated(keys))):
            return {}
        before, after = ([each.get("helm") for each in app.sources] for app in (self.handle.app, self.upcoming.app))
        before, after = (self.values.before, self.values.after) if self.values else (before, after)
        # One that the values no longer give will be made up, unless they give another.
        dropped = set() if clear_secrets.values(after, before) else clear_secrets.values(before, after)
        likely = [*clear_secrets.values([after, before]), *self.handle.helm_parameters(), *texts([after, before])]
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
    if not live or (task.check_mode and not task.previews):
        return secret_keys.kept(app)
    try:
        compared = preview.managed(app.spec) if app.may_be_random and secret_keys.has_secrets(app) else []
    except LifecycleError as error:
        # A delete must reach its own stall, which force can end.
        if not isinstance(error, UnavailableError) and error.reason not in ("stalled", "invalid_input"):
            raise
        compared = []
    known = {each.key for each in compared} if app.may_be_random else {each.key for each in app.rendered}
    unknown = {key: frozenset[str]() for key in live if key not in known}
    return secret_keys.union(secret_keys.kept(app), secret_keys.compared(compared)[1], unknown)
