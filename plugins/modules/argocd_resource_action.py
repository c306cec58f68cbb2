#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_resource_action
short_description: Run an action, such as a restart, on an Application's objects
version_added: 1.1.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Runs one of the actions that Argo CD offers for an object, and waits until those objects are healthy.
  - An action that Argo CD has disabled for an object, such as C(resume) for one that runs, changes nothing. Any other,
    such as C(restart), runs each time.
  - It is a manual step, so it goes through a closed sync window only if that has C(manualSync).
  - Self-heal undoes an action that changes what the source sets. A C(scale) that it would undo is refused.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._lifecycle.waiting
  - gitops.lifecycle._argocd
  - gitops.lifecycle._argocd.place
  - gitops.lifecycle._gitea
  - gitops.lifecycle._ledger
  - gitops.lifecycle._ledger.manual
  - gitops.lifecycle._ledger.leasing
options:
  name:
    description: The Application.
    type: str
    required: true
  action:
    description: The action's name. For a wrong one, the message lists those that there are.
    type: str
    required: true
  parameters:
    description: The action's parameters, such as C(replicas) for C(scale). They need Argo CD 3.1.
    type: dict
    default: {}
  resources:
    description: The objects. Each must belong to the Application.
    type: list
    elements: dict
    required: true
    suboptions:
      kind:
        description: Its kind, such as V(Deployment).
        type: str
        required: true
      name:
        description: Its name.
        type: str
        required: true
      namespace:
        description: Its namespace. It is needed only if kind and name fit several objects.
        type: str
      group:
        description: Its API group. It is needed only if kind and name fit several objects.
        type: str
"""

EXAMPLES = r"""
- name: Have an Application with a Deployment
  gitops.lifecycle.argocd_application:
    name: storefront
    spec:
      source: {repoURL: "{{ chart_repo }}", path: .}
      destination: {name: in-cluster, namespace: tenants}
      syncPolicy: {automated: {}}

- name: Restart its pods
  gitops.lifecycle.argocd_resource_action:
    name: storefront
    action: restart
    resources: [{kind: Deployment, name: storefront}]
"""

RETURN = r"""
uid:
  description: The Application's uid.
  returned: success
  type: str
resources:
  description: The objects on which the action has run.
  returned: success
  type: list
  elements: dict
plan:
  description: The same objects, each with the evidence that it belongs to the Application.
  returned: success
  type: list
  elements: dict
blockers:
  description: The objects that are not healthy.
  returned: when the wait fails
  type: list
  elements: dict
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._base.adapter import run_module
from ..module_utils._base.task import Module
from ..module_utils._kinds.application.chosen import RESOURCES
from ..module_utils._kinds.application.resource_action import asked
from ..module_utils._kinds.instance.tasks.manual import MANUAL, run

OPTIONS = {
    **MANUAL,
    "action": {"type": "str", "required": True},
    "parameters": {"type": "dict", "default": {}},
    "resources": {**RESOURCES, "required": True},
}
MODULE = Module(OPTIONS, lambda task: run(asked, task))


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
