#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_applicationset
short_description: Manage an Argo CD ApplicationSet
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Creates or changes an ApplicationSet. It does not wait for the Applications to be generated.
    It fails if the set's controller reports an error; with O(wait=false) that is only a warning.
  - A change that adds an Application passes the checks of that Application's create.
  - A change that drops an Application passes the checks of that Application's delete, and is not awaited either.
    Argo CD 2.12 cannot tell which go, so there a change of the generators checks them all.
  - A delete waits for each generated Application, as M(gitops.lifecycle.argocd_application) would, with the same
    refusals. Those that the set's policy keeps, given its resources finalizer, stay and are listed in C(retained).
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._lifecycle.state
  - gitops.lifecycle._lifecycle.waiting
  - gitops.lifecycle._lifecycle.gate
  - gitops.lifecycle._lifecycle.forcing
  - gitops.lifecycle._lifecycle.uid
  - gitops.lifecycle._argocd
  - gitops.lifecycle._argocd.declared
options:
  app_namespace:
    description: The namespace of the ApplicationSet object itself. Defaults to Argo CD's own.
    type: str
  protected:
    description: With V(false), delete although the set or a generated Application is protected.
    type: bool
  adopt:
    description:
      Go on although Argo CD cannot generate or render its Applications yet, so that nothing shows what they take over.
    type: bool
    default: false
    version_added: 2.0.0
  delete_volumes:
    description: Let a change of the set take a volume of its Applications. Defaults to V(false).
    type: bool
    version_added: 2.0.0
  delete_shared_namespace:
    description: Allow a cascade to delete a Namespace to which another Application deploys. Defaults to V(false).
    type: bool
"""

EXAMPLES = r"""
- name: One Application for each region
  gitops.lifecycle.argocd_applicationset:
    name: edge
    spec:
      generators: [{list: {elements: [{region: eu}, {region: us}]}}]
      template:
        metadata: {name: !unsafe "edge-{{region}}"}
        spec:
          project: default
          source: {repoURL: "{{ chart_repo }}", path: .}
          destination: {name: in-cluster, namespace: tenants}

- name: Delete it, and wait until its Applications are gone
  gitops.lifecycle.argocd_applicationset:
    name: edge
    state: absent
"""

RETURN = r"""
applications:
  description: The names of the generated Applications.
  returned: deleting
  type: list
  elements: str
deleted:
  description:
    - What has gone, or in check mode would go.
    - Here and below, each entry has C(group), C(kind), C(namespace), C(name), C(uid), C(finalizers) and C(why).
  returned: deleting
  type: list
  elements: dict
leftovers:
  description: What should have gone, and is not proved gone.
  returned: deleting
  type: list
  elements: dict
retained:
  description: What stays by design.
  returned: deleting
  type: list
  elements: dict
blockers:
  description: What holds up the wait.
  returned: when a wait fails
  type: list
  elements: dict
forced:
  description: Whether the delete fell back on force.
  returned: deleting
  type: bool
finished:
  description: V(false) when the delete was started and not awaited.
  returned: deleting
  type: bool
plan:
  description:
    - What the task set out to do. Each entry names an object, with its C(action) and with C(owned), which is V(yes),
      V(no) or V(unknown).
    - The actions are V(delete), V(prune), V(keep), V(take_over), V(overwrite) and V(create).
  returned: success
  type: list
  elements: dict
  version_added: 1.1.0
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._argocd.client import ARGOCD
from ..module_utils._base.adapter import run_module
from ..module_utils._base.options import FORCING, GATE, STATE, UID, WAITING
from ..module_utils._base.task import Module
from ..module_utils._kinds.applicationset import converge
from ..module_utils._kinds.declared import DECLARED, DECLARED_RULES

OPTIONS = {
    **ARGOCD.options,
    **DECLARED,
    **STATE,
    **WAITING,
    **GATE,
    **FORCING,
    **UID,
    "app_namespace": {"type": "str"},
    "protected": {"type": "bool"},
    "delete_shared_namespace": {"type": "bool"},
    "adopt": {"type": "bool", "default": False},
    "delete_volumes": {"type": "bool"},
}
MODULE = Module(OPTIONS, converge, DECLARED_RULES)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
