#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: k8s_orphans_info
short_description: Find the objects that are marked for an Argo CD Application which no longer exists
version_added: 2.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Lists all objects of the kubeconfig's cluster, page by page, and asks Argo CD for the Application that each names.
  - It fails unless Argo CD's account sees all Applications. It passes over a mark with another installation's id,
    Helm's label alone, and the name of any Application on that cluster.
  - If a second Argo CD deploys there from another cluster, one of the two needs an C(installationID).
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._argocd
  - gitops.lifecycle._kubernetes
options:
  namespaces:
    description: Look only in these namespaces. By default it looks everywhere, also at what has no namespace.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Find what deletes have left
  gitops.lifecycle.k8s_orphans_info:
    namespaces: [tenants]
  register: found

- name: Print it
  gitops.lifecycle.report:
    lines: "{{ found.orphans | gitops.lifecycle.table(['application', 'kind', 'name', 'size', 'used_by']) }}"
"""

RETURN = r"""
orphans:
  description:
    - The objects, with the volumes first. Those include the claims of an orphaned StatefulSet.
    - Each has the C(application) that it names, C(created_at), its C(age) in seconds, and for a volume its C(size).
    - For a claim, C(used_by) names the pods that still mount it.
  returned: success
  type: list
  elements: dict
applications:
  description: The names of the Applications that have left them.
  returned: success
  type: list
  elements: str
unseen_kinds:
  description: The kinds that the kubeconfig's account may not list.
  returned: success
  type: list
  elements: str
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._argocd.client import ARGOCD
from ..module_utils._base.adapter import run_module
from ..module_utils._base.task import Module
from ..module_utils._k8s.connection import KUBERNETES
from ..module_utils._kinds.orphans import report

MODULE = Module({**ARGOCD.options, **KUBERNETES, "namespaces": {"type": "list", "elements": "str"}}, report)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
