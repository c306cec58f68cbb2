#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: k8s_teardown
short_description: Delete Kubernetes objects, and prove them gone
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Deletes objects of any kind, each by its uid, and waits on events. A stall names the blockers in their
    controller's own words.
  - The plan and the proof cover what a HelmRelease, a Kustomization or a kapp App has deployed, and what a Namespace
    holds.
  - For Flux's and kapp-controller's kinds, O(force) tries C(noopDelete) where that exists, then removes their own
    finalizer.
  - A Namespace is never finalized over its contents. An API version that is not served is an error, never "absent".
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._lifecycle.waiting
  - gitops.lifecycle._lifecycle.forcing
  - gitops.lifecycle._lifecycle.uid
  - gitops.lifecycle._kubernetes
options:
  api_version:
    description: The API version of O(kind).
    type: str
    default: v1
  kind:
    description: The kind to delete.
    type: str
  namespace:
    description: The namespace, which a namespaced kind needs.
    type: str
  name:
    description: One object.
    type: str
  label_selector:
    description: All objects that match this when the step begins.
    type: str
  resources:
    description: Steps, instead of the options above. Each is proved gone before the next, whatever O(wait) says.
    type: list
    elements: dict
    suboptions:
      api_version:
        description: As O(api_version).
        type: str
        default: v1
      kind:
        description: As O(kind).
        type: str
      namespace:
        description: As O(namespace).
        type: str
      name:
        description: As O(name).
        type: str
      label_selector:
        description: As O(label_selector).
        type: str
      uid:
        description: As O(uid).
        type: str
  propagation_policy:
    description:
      How the objects that it owns go. Defaults to V(foreground) for workloads, so that their pods are awaited, else
      V(background). With V(orphan), what Flux or kapp has deployed stays too.
    type: str
    choices: [foreground, background, orphan]
  delete_shared_namespace:
    description:
      Allow a release's or an App's clean-up to delete a Namespace to which others deploy. Defaults to V(false).
    type: bool
    version_added: 1.1.0
"""

EXAMPLES = r"""
- name: Remove a kapp App, by force if its controller is stuck
  gitops.lifecycle.k8s_teardown:
    api_version: kappctrl.k14s.io/v1alpha1
    kind: App
    namespace: default
    name: simple-app
    stall_timeout: 120
    force: true

- name: Remove the workloads, and only then their Namespace
  gitops.lifecycle.k8s_teardown:
    resources:
      - {api_version: apps/v1, kind: Deployment, namespace: preview, label_selector: tier=web}
      - {kind: Namespace, name: preview}
"""

RETURN = r"""
uid:
  description: The uid of the first object that was deleted.
  returned: success
  type: str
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

from ..module_utils._base.adapter import run_module
from ..module_utils._base.options import FORCING, WAITING
from ..module_utils._base.task import Module
from ..module_utils._k8s.connection import KUBERNETES
from ..module_utils._kinds.teardown.task import SELECTION, converge

OPTIONS = {
    **KUBERNETES,
    **SELECTION,
    **WAITING,
    **FORCING,
    "delete_shared_namespace": {"type": "bool"},
    "resources": {"type": "list", "elements": "dict", "options": SELECTION},
    "propagation_policy": {"type": "str", "choices": ["foreground", "background", "orphan"]},
}
RULES = {
    "required_one_of": [("kind", "resources")],
    "mutually_exclusive": [("resources", name) for name in ("kind", "namespace", "name", "label_selector", "uid")],
}
MODULE = Module(OPTIONS, converge, RULES)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
