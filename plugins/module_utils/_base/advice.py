"""Advice is data, so that a message names the module's option or the role's variable, and none that is set already."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any, Union


@dataclasses.dataclass(frozen=True)
class Remedy:
    """A sentence that ends in the options that lead out."""

    lead: str
    options: dict[str, Any]
    # Set if they are for a delete, which this task may not be.
    state: str = ""


Advice = Union[str, Remedy, tuple["Advice", ...]]


def remedy(lead: str, /, **options: Any) -> Remedy:
    return Remedy(lead, options)


def by_delete(lead: str, /, **options: Any) -> Remedy:
    return Remedy(lead, options, "absent")


@dataclasses.dataclass(frozen=True)
class Reader:
    """Whom the advice is for: a task with these options, which a role may read from variables with a prefix."""

    params: dict[str, Any] | None = None
    prefix: str = ""

    def text(self, advice: Advice) -> str:
        parts = [*self._useful(advice)]
        return " ".join(dict.fromkeys(map(self._sentence, parts, ["", *parts])))

    def options(self, advice: Advice) -> list[dict[str, Any]]:
        """List the ways out, each as the options to set."""
        remedies = [each for each in self._useful(advice) if isinstance(each, Remedy)]
        return [{**({"state": each.state} if each.state else {}), **each.options} for each in remedies]

    def _useful(self, advice: Advice) -> Iterator[str | Remedy]:
        if isinstance(advice, tuple):
            for each in advice:
                yield from self._useful(each)
        elif found := self._fitted(advice) if isinstance(advice, Remedy) else advice:
            yield found

    def _fitted(self, advised: Remedy) -> Remedy | None:
        given = self.params
        if given is None or (advised.state and given.get("state", advised.state) != advised.state):
            return advised
        if not advised.options.keys() <= given.keys():
            return advised if advised.state and "state" not in given else None
        wanted = {
            name: list(dict.fromkeys([*(given[name] or []), *value])) if isinstance(value, list) else value
            for name, value in advised.options.items()
        }
        missing = {name: value for name, value in wanted.items() if given[name] != value}
        return Remedy(advised.lead, missing) if missing else None

    def _sentence(self, part: str | Remedy, before: str | Remedy) -> str:
        if isinstance(part, str):
            return part
        if (
            isinstance(before, Remedy)
            and part.options.keys() < before.options.keys()
            and part.options.items() <= before.options.items()
        ):
            dropped = (f"{self.prefix}{name}" for name in before.options if name not in part.options)
            return f"{part.lead} the same, but without {' and '.join(dropped)}."
        settings = (f"{self.prefix}{name}: {_spelled(value)}" for name, value in part.options.items())
        return f"{part.lead} {' and '.join(settings)}."


ANYONE = Reader()


def _spelled(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(value)}]"
    return str(value).lower() if isinstance(value, bool) else str(value)
