# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: table
short_description: Lay mappings out as the lines of a table
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description: Makes a heading and one line for each mapping, for M(ansible.builtin.debug) to print.
positional: columns
options:
  _input:
    description: The rows.
    type: list
    elements: dict
    required: true
  columns:
    description: The keys to show. A dot reaches into a nested mapping.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Print the operation log
  gitops.lifecycle.report:
    lines: "{{ acme.operations | gitops.lifecycle.table(['started_at', 'kind', 'status', 'actor.user']) }}"
"""

RETURN = r"""
_value:
  description: The lines.
  type: list
  elements: str
"""

from typing import Any

from ..module_utils._base.resources import Resource
from ..module_utils._base.task import Json, dig
from ..plugin_utils._data import as_plain


def table(rows: list[Json], columns: list[str]) -> list[str]:
    cells = [[column.rpartition(".")[2].upper() for column in columns]]
    cells += [[_cell(dig(row, *column.split("."))) for column in columns] for row in as_plain(list(rows))]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict) and {"kind", "name"} <= value.keys():
        return str(Resource.from_entry(value))
    text = ", ".join(map(_cell, value)) if isinstance(value, list) else "" if value is None else str(value)
    return " ".join(text.split()) or "-"


class FilterModule:
    def filters(self) -> Json:
        return {"table": table}
