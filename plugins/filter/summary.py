# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: summary
short_description: Say what tasks have deleted, kept and left
version_added: 1.1.0
author: The gitops.lifecycle authors (!UNKNOWN)
description: Makes a few lines for M(ansible.builtin.debug) to print. Each playbook ends with them.
options:
  _input:
    description: The results of tasks, each with a C(code) or a C(name).
    type: list
    elements: dict
    required: true
"""

EXAMPLES = r"""
- name: Print the summary
  ansible.builtin.debug:
    msg: "{{ fleet.instances | gitops.lifecycle.summary }}"
"""

RETURN = r"""
_value:
  description: The lines.
  type: list
  elements: str
"""

from ..module_utils._base.resources import Resource, counted, named
from ..module_utils._base.task import Json
from ..module_utils._model.outcome import with_volumes
from ..plugin_utils._data import as_plain, as_untemplated


def summary(results: list[Json]) -> list[str]:
    found = [(_state(each), each) for each in as_plain(list(results))]
    # In a long list, those with nothing to tell are only counted.
    quiet = [each for state, each in found if state == "unchanged" and len(found) > 1 and not _lists(each)]
    lines = [
        f"{each.get('code') or each.get('name')}: {'; '.join([state, *_lists(each)])}."
        for state, each in found
        if each not in quiet
    ]
    return list(as_untemplated(lines + ([f"{len(quiet)} unchanged."] if quiet else [])))


def _state(result: Json) -> str:
    if result.get("failed"):
        return f"failed ({result.get('reason')})" + (", and rolled back" if result.get("rolled_back") else "")
    if result.get("rolled_back"):
        return "rolled back"
    if result.get("would_change"):
        return f"would change {counted(len(result['changes']), 'object')}"
    if result.get("skipped"):
        return "skipped"
    state = "forced" if result.get("forced") else "changed" if result.get("changed") else "unchanged"
    return state if result.get("finished", True) else f"{state}, and still deleting"


def _lists(result: Json) -> list[str]:
    deleted, kept, left = (
        [*map(Resource.from_entry, result.get(name) or [])] for name in ("deleted", "retained", "leftovers")
    )
    verb = "deleted" if result.get("finished", True) else "deleting"
    parts = [f"{verb} {counted(len(deleted), 'object')}{with_volumes(deleted)}"] if deleted else []
    return parts + [f"{verb} {named(objects)}" for verb, objects in (("kept", kept), ("left behind", left)) if objects]


class FilterModule:
    def filters(self) -> Json:
        return {"summary": summary}
