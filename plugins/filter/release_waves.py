# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: release_waves
short_description: Group Flux releases by their dependencies
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Each wave holds the releases that depend only on earlier waves. The flux_stack role uses it.
  - Bad input, a release that is listed twice and a cycle are errors.
options:
  _input:
    description: The options of M(gitops.lifecycle.flux_helmrelease), for each release.
    type: list
    elements: dict
    required: true
"""

EXAMPLES = r"""
- name: Show the order
  ansible.builtin.debug:
    msg: "{{ flux_stack_releases | gitops.lifecycle.release_waves }}"
"""

RETURN = r"""
_value:
  description: The waves, each a list of releases.
  type: list
  elements: list
"""

from ansible.errors import AnsibleFilterError

from ..module_utils._base import ordering
from ..module_utils._base.adapter import validated
from ..module_utils._base.errors import InputError
from ..module_utils._base.task import Json
from ..module_utils._kinds.flux.manifests import Wanted, dependencies, key_of
from ..plugin_utils._data import as_plain, as_untemplated
from ..plugin_utils._modules import MODULES


def release_waves(releases: list[Json]) -> list[list[Json]]:
    try:
        return list(as_untemplated(_waves(as_plain(list(releases)))))
    except InputError as error:
        raise AnsibleFilterError(str(error)) from None


def _waves(releases: list[Json]) -> list[list[Json]]:
    module = MODULES["flux_helmrelease"]
    by_key, graph = {}, {}
    for options in releases:
        params = validated(options, module.options, module.rules)
        wanted = Wanted.of(params)
        if params["state"] == "present":
            wanted.check()
        if (key := key_of(wanted.release)) in by_key:
            raise InputError(f"the release {key} is listed twice")
        by_key[key], graph[key] = options, dependencies(wanted.release)
    return [[by_key[key] for key in wave] for wave in ordering.waves(graph)]


class FilterModule:
    def filters(self) -> Json:
        return {"release_waves": release_waves}
