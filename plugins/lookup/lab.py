# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: lab
short_description: The environment variables that reach the running lab
version_added: 1.1.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Give the result to a play as its C(environment). M(gitops.lifecycle.lab) starts the lab.
"""

EXAMPLES = r"""
- name: Run a role against the lab
  hosts: localhost
  environment: "{{ lookup('gitops.lifecycle.lab') }}"
  roles: [shop]
"""

RETURN = r"""
_value:
  description:
    The addresses and tokens of Argo CD and Gitea, C(KUBECONFIG), and C(LAB_CHART_REPO), a repository with a chart.
  type: dict
"""

from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils._base.errors import LifecycleError
from ..module_utils._base.task import Json
from ..plugin_utils._lab import current


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Json | None = None, **kwargs: Any) -> list[Json]:
        try:
            return [current().environment()]
        except LifecycleError as error:
            raise AnsibleLookupError(str(error)) from None
