#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_project
short_description: Manage an Argo CD project
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Creates, changes or deletes an AppProject. The tokens that Argo CD has issued for its roles stay.
  - A project that Applications use is not deleted.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._lifecycle.state
  - gitops.lifecycle._lifecycle.waiting
  - gitops.lifecycle._argocd
  - gitops.lifecycle._argocd.declared
"""

EXAMPLES = r"""
- name: Confine the shop to its namespace
  gitops.lifecycle.argocd_project:
    name: shop
    spec:
      sourceRepos: ["{{ chart_repo }}"]
      destinations: [{name: in-cluster, namespace: shop}]
"""

RETURN = r"""
project:
  description: Its C(name), C(metadata) and C(spec).
  returned: present
  type: dict
applications:
  description: The names of the Applications that use it.
  returned: when a delete is refused
  type: list
  elements: str
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._argocd.client import ARGOCD
from ..module_utils._base.adapter import run_module
from ..module_utils._base.options import STATE, WAITING
from ..module_utils._base.task import Module
from ..module_utils._kinds.argocd_settings.project import converge
from ..module_utils._kinds.declared import DECLARED, DECLARED_RULES

MODULE = Module({**ARGOCD.options, **DECLARED, **STATE, **WAITING}, converge, DECLARED_RULES)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
