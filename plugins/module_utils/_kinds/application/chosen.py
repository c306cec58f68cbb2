"""The option `resources`: some of an Application's objects, by kind and name."""

from __future__ import annotations

from ..._base.errors import InputError, LifecycleError
from ..._base.options import nearest
from ..._base.resources import Resource, named
from ..._base.task import Json, given

RESOURCES: Json = {
    "type": "list",
    "elements": "dict",
    "options": {
        "kind": {"type": "str", "required": True},
        "name": {"type": "str", "required": True},
        "namespace": {"type": "str"},
        "group": {"type": "str"},
    },
}


def among(objects: list[Resource], entries: list[Json], application: str) -> list[Resource]:
    """Each entry must name exactly one. Argo CD itself would pass over a wrong name, and sync all for an empty list."""
    if not entries:
        raise InputError("resources is empty", advice="Name at least one object.")
    found: list[Resource] = []
    for entry in map(given, entries):
        fitting = [each for each in objects if all(getattr(each, field) == value for field, value in entry.items())]
        asked = f"{entry['kind']} {entry['name']}"
        if not fitting:
            similar = nearest(asked, {f"{each.kind} {each.name}" for each in objects} - {asked})
            place = "".join(
                f", with the {field} {entry[field]!r}" for field in ("namespace", "group") if field in entry
            )
            raise LifecycleError("not_found", f"{application} has no {asked}{place}{similar}")
        if len(fitting) > 1:
            raise InputError(f"{asked} fits {named(fitting)}", advice="Add its namespace or its group.")
        found += fitting
    return list(dict.fromkeys(found))


def for_request(resources: list[Resource]) -> list[Json]:
    return [dict(zip(("group", "kind", "namespace", "name"), each.key)) for each in resources]
