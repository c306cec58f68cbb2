# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: artifacts
short_description: Make a job's artifacts for AWX
version_added: 1.1.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - AWX merges artifacts by their top-level key, so each instance has its own, C(tenant_<code>).
  - A failure that is no instance's goes to C(job_failure). One without a reason is Ansible's own, about the input.
positional: failure
options:
  _input:
    description: The results of tasks, each with a C(code) or a C(name).
    type: list
    elements: dict
    required: true
  failure:
    description: The result of the task that has failed, if any.
    type: dict
"""

EXAMPLES = r"""
- name: Publish the outcome
  ansible.builtin.set_stats:
    data: "{{ fleet.instances | gitops.lifecycle.artifacts }}"
"""

RETURN = r"""
_value:
  description: The artifacts.
  type: dict
"""

import re

from ..module_utils._base.task import Json
from ..plugin_utils._data import as_plain, as_untemplated

_PUBLISHED = (
    *("code", "changed", "failed", "skipped", "reason", "msg", "suggested_options"),
    *("uid", "commit", "forced", "leftovers", "retained", "blockers"),
    *("rolled_back", "review", "would_change", "alerts"),
)


def artifacts(results: list[Json], failure: Json | None = None) -> Json:
    coded = [each for each in as_plain(list(results)) if str(each.get("code") or "").strip()]
    found = {
        "tenant_" + re.sub("[^a-z0-9]", "_", str(each["code"]).strip().lower()): _published(each) for each in coded
    }
    if failure and not any(each.get("failed") for each in coded):
        found["job_failure"] = _published({**as_plain(failure), "failed": True})
    return dict(as_untemplated(found))


def _published(result: Json) -> Json:
    reason = {"reason": "invalid_input"} if result.get("failed") else {}
    return {**reason, **{name: result[name] for name in _PUBLISHED if name in result}}


class FilterModule:
    def filters(self) -> Json:
        return {"artifacts": artifacts}
