# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: answers
short_description: Read a module's options from variables, as a survey gives them
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - For each option of a module of this collection, it reads the variable C(<prefix><option>). The roles use it.
  - A missing, null or blank variable is left out, and spaces around a one-line answer are dropped.
    A blank C(delete_after) is passed on, so that the module refuses it and does not delete at once.
  - For a list or a mapping, text is read as YAML. A list may also be separated by commas or lines.
options:
  _terms:
    description: The module's short name.
    required: true
  prefix:
    description: What the variables' names start with.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Show what the instance_* variables amount to
  ansible.builtin.debug:
    msg: "{{ lookup('gitops.lifecycle.answers', 'tower_instance', prefix='instance_') }}"
"""

RETURN = r"""
_value:
  description: The options that have an answer.
  type: dict
"""

import re
from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils._base.errors import InputError
from ..module_utils._base.task import Json, given
from ..module_utils._base.yaml_text import load_mapping, load_value
from ..plugin_utils._data import as_plain
from ..plugin_utils._modules import MODULES

# Indentation and line ends are part of these.
_VERBATIM = ("values", "config", "definition", "spec", "application")
# Without this, a task does more harm than with it. So the module gets a blank one, and refuses it.
_NEVER_BLANK = ("delete_after",)


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Json | None = None, **kwargs: Any) -> list[Json]:
        self.set_options(direct=kwargs)
        try:
            return [self._answers(MODULES[term].options, variables or {}) for term in terms]
        except InputError as error:
            raise AnsibleLookupError(str(error)) from None

    def _answers(self, options: dict[str, Json], variables: Json) -> Json:
        names = {name: self.get_option("prefix") + name for name in options}
        found = {name: variables[variable] for name, variable in names.items() if variable in variables}
        templar: Any = self._templar
        return given(
            {name: _meant(as_plain(templar.template(raw)), name, options[name]) for name, raw in found.items()}
        )


def _meant(answer: Any, name: str, option: Json) -> Any:
    if not isinstance(answer, str):
        return answer
    if not answer.strip() and name not in _NEVER_BLANK:
        return None
    if option["type"] == "dict":
        return load_mapping(answer, name)
    if option["type"] == "list":
        is_yaml = answer.lstrip().startswith(("[", "-", "#", "`"))
        return (
            load_value(answer, name) if is_yaml else [part for part in re.split(r"\s*[,\n]\s*", answer.strip()) if part]
        )
    return answer if name in _VERBATIM or option.get("no_log") else answer.strip()
