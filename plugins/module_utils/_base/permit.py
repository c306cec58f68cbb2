"""The clients send no PUT, PATCH or DELETE without a permit, and only a checked plan gives one out."""

from __future__ import annotations

import dataclasses

_DESTRUCTIVE = ("PUT", "PATCH", "DELETE")


@dataclasses.dataclass(frozen=True)
class Permit:
    purpose: str


# A test lists the files that may use these two.
DRY_RUN = Permit("a request that the server is sure not to carry out")
LEDGER_WRITE = Permit("a compare-and-swap of our own record")


class UnplannedError(Exception):
    """A bug: code tried to change what no checked plan lists. Nothing was sent."""


def require(method: str, path: str, permit: Permit | None) -> None:
    if method in _DESTRUCTIVE and not isinstance(permit, Permit):
        raise UnplannedError(f"{method} {path} is in no checked plan")
