# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: summary
short_description: Say what tasks have deleted, kept and left
version_added: 1.1.0
author: The gitops.lifecycle authors (!UNKNOWN)
description: Makes a few lines for M(gitops.lifecycle.report) to print. Each playbook ends with them.
positional: failure
options:
  _input:
    description: The results of tasks, each with a C(code) or a C(name).
    type: list
    elements: dict
    required: true
  failure:
    description: The result of the task that has failed, if any. It is told last, unless one of the others has failed.
    type: dict
    version_added: 2.0.0
"""

EXAMPLES = r"""
- name: Print the summary
  gitops.lifecycle.report:
    lines: "{{ fleet.instances | gitops.lifecycle.summary }}"
"""

RETURN = r"""
_value:
  description: The lines.
  type: list
  elements: str
"""

from ..module_utils._base.resources import MOST_NAMED, Resource, counted, named
from ..module_utils._base.task import Json
from ..module_utils._model.outcome import with_volumes
from ..plugin_utils._data import as_plain, as_untemplated

_AGAIN = "Correct that, and run the job again. docs/troubleshooting.md explains each reason."


def summary(results: list[Json], failure: Json | None = None) -> list[str]:
    found: list[Json] = as_plain(list(results))
    if failure and not any(each.get("failed") for each in found):
        found.append({**as_plain(failure), "failed": True})
    # In a long list, those with nothing to tell are only counted.
    quiet = [each for each in found if len(found) > 1 and _state(each) == "unchanged" and not _lists(each)]
    failed = [each for each in found if each.get("failed")]
    lines = [_line(each) for each in found if each not in quiet and each not in failed]
    lines += [f"{len(quiet)} unchanged."] if quiet else []
    if len(failed) == 1:
        lines += [_line(failed[0]), *_explained(failed[0])]
    else:
        lines += [" ".join([_line(each), *str(each.get("msg", "")).split()]) for each in failed]
    return list(as_untemplated(lines))


def _line(result: Json) -> str:
    return f"{result.get('code') or result.get('name') or 'The job'}: {'; '.join([_state(result), *_lists(result)])}."


def _explained(result: Json) -> list[str]:
    """`msg` has the three parts in a row."""
    next_step, blockers = result.get("next_step", ""), [*map(Resource.from_entry, result.get("blockers") or [])]
    what = str(result.get("msg", "")).removesuffix(next_step).rstrip()
    what = what.removesuffix(f"Blocked by {named(blockers, explained=True).rstrip('.')}.").rstrip(": ")
    parts = [
        ("What happened", " ".join(what.split())),
        *(("Blocked by", named([each], explained=True)) for each in blockers[:MOST_NAMED]),
        ("Blocked by", f"{len(blockers) - MOST_NAMED} more" if len(blockers) > MOST_NAMED else ""),
        ("Next step", next_step or (what and _AGAIN)),
    ]
    return [f"  {label}: {text}" for label, text in parts if text]


def _state(result: Json) -> str:
    if result.get("failed"):
        return f"failed ({result.get('reason')})" + (", and rolled back" if result.get("rolled_back") else "")
    if result.get("rolled_back"):
        return "rolled back"
    if result.get("would_change"):
        return f"would change {counted(len(result['changes']), 'object')}"
    if result.get("skipped"):
        return f"skipped. {result.get('msg', '')}".strip(" .")
    if result.get("due_at"):
        return f"suspended, and due for its delete at {result['due_at']}"
    state = "forced" if result.get("forced") else "changed" if result.get("changed") else "unchanged"
    return state if result.get("finished", True) else f"{state}, and still deleting"


def _lists(result: Json) -> list[str]:
    deleted, kept, left = (
        [*map(Resource.from_entry, result.get(name) or [])] for name in ("deleted", "retained", "leftovers")
    )
    verb = "deleted" if result.get("finished", True) else "deleting"
    parts = [f"{verb} {counted(len(deleted), 'object')}{with_volumes(deleted)}"] if deleted else []
    # A refusal has left nothing. It has met what was there.
    stayed = ("kept", "left behind") if result.get("changed") or not result.get("failed") else ("found", "found")
    return parts + [f"{verb} {named(objects)}" for verb, objects in zip(stayed, (kept, left)) if objects]


class FilterModule:
    def filters(self) -> Json:
        return {"summary": summary}
