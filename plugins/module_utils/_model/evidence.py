"""What we know of a question: yes, no or unknown. Unknown never permits destruction and never proves anything."""

from __future__ import annotations

import dataclasses
import enum
from typing import NoReturn


class Answer(enum.Enum):
    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"


class Cause(enum.Enum):
    """Why we cannot see or use something."""

    # The cluster itself refuses connections or stays silent.
    CLUSTER_DOWN = "cluster_down"
    # The cluster answers, but with an error, such as a missing right of Argo CD's account there.
    CLUSTER_ERROR = "cluster_error"
    UNREGISTERED = "unregistered"
    PROJECT_REFUSES = "project_refuses"
    FORBIDDEN = "forbidden"
    TIMEOUT = "timeout"
    # Argo CD's controller or its Redis has no current list of the objects.
    NO_CACHE = "no_cache"
    # Nothing that we can read holds the answer.
    NOT_RECORDED = "not_recorded"


@dataclasses.dataclass(frozen=True)
class Evidence:
    answer: Answer
    # For people. No code reads it.
    detail: str = ""
    cause: Cause | None = None

    @property
    def is_yes(self) -> bool:
        return self.answer is Answer.YES

    @property
    def is_no(self) -> bool:
        return self.answer is Answer.NO

    def saying(self, detail: str) -> Evidence:
        return dataclasses.replace(self, detail=detail)

    def leading_with(self, what: str) -> Evidence:
        return self.saying(f"{what} ({self.detail})" if self.detail else what)

    def __bool__(self) -> NoReturn:
        raise TypeError("evidence has three values: ask is_yes or is_no")


def yes(detail: str = "") -> Evidence:
    return Evidence(Answer.YES, detail)


def no(detail: str = "", cause: Cause | None = None) -> Evidence:
    return Evidence(Answer.NO, detail, cause)


def unknown(cause: Cause, detail: str) -> Evidence:
    return Evidence(Answer.UNKNOWN, detail, cause)


def known(fact: bool, detail: str = "") -> Evidence:
    return yes(detail) if fact else no(detail)


def all_of(*parts: Evidence) -> Evidence:
    """A no decides; else an unknown does."""
    doubts = sorted((each for each in parts if not each.is_yes), key=lambda each: not each.is_no)
    return doubts[0] if doubts else YES


YES, NO = yes(), no()
