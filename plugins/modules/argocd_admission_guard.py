#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_admission_guard
short_description: Have Kubernetes refuse other tools' unsafe creates and deletes
version_added: 1.1.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Installs two ValidatingAdmissionPolicies on the cluster that Argo CD runs on, and waits until they are in force.
  - They concern Applications that have a ledger's mark or are protected. Another tool cannot delete one, nor create or
    change one while its delete is unfinished.
  - O(state=absent) leaves a third policy, which refuses nothing. Without it, a second install would need a restart of
    the API servers.
  - It guards against accidents, not against an administrator. It needs Kubernetes 1.30 or later.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._lifecycle.state
  - gitops.lifecycle._kubernetes
options:
  mode:
    description: With V(warn) nothing is refused. The client gets a warning, and the audit log an annotation.
    type: str
    choices: [enforce, warn]
    default: enforce
  argocd_namespace:
    description: The namespace that Argo CD runs in.
    type: str
    default: argocd
  ledger_namespace:
    description: The namespace of the ledger in Kubernetes. It is created if it is missing.
    type: str
    default: gitops-lifecycle
  controllers:
    description:
      - The ServiceAccounts of Argo CD's controllers, which pass the guard. Never list that of its API server.
      - One with a colon is a whole user name, such as the ARN of the Argo CD that AWS manages.
      - Defaults to V(argocd-application-controller), V(argocd-applicationset-controller) and
        V(argocd-notifications-controller).
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: See first what the guard would refuse
  gitops.lifecycle.argocd_admission_guard:
    mode: warn
"""

RETURN = r"""
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._base.adapter import run_module
from ..module_utils._base.options import STATE
from ..module_utils._base.task import Module
from ..module_utils._k8s.connection import KUBERNETES
from ..module_utils._kinds.guard.task import converge

OPTIONS = {
    **KUBERNETES,
    **STATE,
    "mode": {"type": "str", "choices": ["enforce", "warn"], "default": "enforce"},
    "argocd_namespace": {"type": "str", "default": "argocd"},
    "ledger_namespace": {"type": "str", "default": "gitops-lifecycle"},
    "controllers": {"type": "list", "elements": "str"},
}
MODULE = Module(OPTIONS, converge)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
