#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: flux_helmrelease
short_description: Manage a Flux HelmRelease
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Applies a HelmRelease, and its source if given, on the server's side, in the API version that the cluster
    serves.
  - The task describes the release whole. A field that it set before and now leaves out is removed, except for the
    release name and the namespaces, without which Flux would uninstall it.
  - It waits for Ready at this generation, fails at once on Stalled, and traces a stall along C(dependsOn) to its root.
  - A delete is refused while other releases depend on this one. It looks for the release's objects, also when the
    release is already gone, and returns what stays. A create never lands on one of them that is being deleted.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._lifecycle.state
  - gitops.lifecycle._lifecycle.waiting
  - gitops.lifecycle._lifecycle.gate
  - gitops.lifecycle._lifecycle.forcing
  - gitops.lifecycle._lifecycle.uid
  - gitops.lifecycle._kubernetes
options:
  name:
    description: The release's name. With O(definition) it is needed only to pick one of several.
    type: str
  namespace:
    description: The namespace of the HelmRelease object. Defaults to that of O(definition), or V(flux-system).
    type: str
  definition:
    description:
      Manifests, as mappings or as YAML text. The HelmRelease is used, and the source that it names, of any kind. A
      warning names the other documents. Options win over it.
    type: raw
  labels:
    description: The release's labels. Those of others stay.
    type: dict
  annotations:
    description: The release's annotations. Those of others stay.
    type: dict
  chart:
    description: The chart's name.
    type: str
  version:
    description: The chart's version or range, as text. Defaults to the newest.
    type: raw
  repository:
    description: The HelmRepository. A delete removes one that this module has made, once no other release uses it.
    type: dict
    suboptions:
      name:
        description: Its name.
        type: str
        required: true
      namespace:
        description: Its namespace. Defaults to the release's.
        type: str
      url:
        description: Its URL, which may start with C(oci://). If unset, the HelmRepository must exist.
        type: str
      interval:
        description: How often Flux reads it. Defaults to V(10m).
        type: str
      secret_name:
        description: The Secret with its credentials.
        type: str
  values:
    description: The Helm values, as a mapping or as YAML text.
    type: raw
  depends_on:
    description: Releases that must be Ready first, each as C(name) or C(namespace/name).
    type: list
    elements: str
  disable_wait:
    description:
      Helm does not wait for the workloads, so Ready says nothing about pods. Use O(wait_for=workloads) with it.
    type: bool
  retries:
    description: How often Flux repeats a failed install or upgrade. With a negative number it never gives up.
    type: int
  crds:
    description: What Helm does with the chart's CRDs.
    type: str
    choices: [Skip, Create, CreateReplace]
  target_namespace:
    description: The namespace of the chart's objects.
    type: str
  create_namespace:
    description: Have Helm create that namespace.
    type: bool
  release_name:
    description: The name of the release in Helm.
    type: str
  interval:
    description: How often Flux reconciles. Defaults to V(10m).
    type: str
  timeout:
    description: How long Helm waits for one action, such as V(15m).
    type: str
  suspend:
    description: Flux leaves the release alone.
    type: bool
  wait_for:
    description:
      - V(applied) waits for nothing, and V(ready) for Flux's Ready.
      - V(workloads) also waits for the pods of the release's Deployments, StatefulSets and DaemonSets.
    type: str
    choices: [applied, ready, workloads]
    default: ready
  force_conflicts:
    description: Take over fields that another manager has set to other values.
    type: bool
    default: false
  ignore_dependants:
    description: Delete a release although others depend on it.
    type: bool
    default: false
  delete_volumes:
    description: Let an upgrade or a reinstall take a volume. It does nothing to a delete. Defaults to V(false).
    type: bool
    version_added: 2.0.0
  delete_shared_namespace:
    description:
      Allow a release's or an App's clean-up to delete a Namespace to which others deploy. Defaults to V(false).
    type: bool
    version_added: 1.1.0
"""

EXAMPLES = r"""
- name: Install NATS, and wait for its pods for as long as they make progress
  gitops.lifecycle.flux_helmrelease:
    name: nats
    chart: nats
    version: "1.2.x"
    repository: {name: nats, url: "https://charts.example.com/nats"}
    values: {config: {jetstream: {enabled: true}}}
    disable_wait: true
    retries: 3
    wait_for: workloads

- name: Uninstall it
  gitops.lifecycle.flux_helmrelease:
    name: nats
    state: absent
"""

RETURN = r"""
uid:
  description: The uid of the object that is there, or that the delete was about.
  returned: success
  type: str
release:
  description: Its C(name), C(namespace), C(generation), C(ready), C(message) and C(chart_version).
  returned: present
  type: dict
inherited:
  description: What an earlier release of this name has left, and the new one may take over.
  returned: present
  type: list
  elements: dict
  version_added: 1.1.0
deleted:
  description:
    - What has gone, or in check mode would go. For an upgrade, the volumes that it has taken.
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
  returned: deleting, or awaiting an upgrade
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
from ..module_utils._base.options import FORCING, GATE, STATE, UID, WAITING
from ..module_utils._base.task import Module
from ..module_utils._k8s.connection import KUBERNETES
from ..module_utils._kinds.flux.helmrelease import converge
from ..module_utils._kinds.flux.manifests import RELEASE

OPTIONS = {
    **KUBERNETES,
    **RELEASE,
    **STATE,
    **WAITING,
    **GATE,
    **FORCING,
    "delete_shared_namespace": {"type": "bool"},
    "delete_volumes": {"type": "bool"},
    **UID,
    "wait_for": {"type": "str", "choices": ["applied", "ready", "workloads"], "default": "ready"},
    "force_conflicts": {"type": "bool", "default": False},
    "ignore_dependants": {"type": "bool", "default": False},
}
MODULE = Module(OPTIONS, converge, {"required_one_of": [("name", "definition")]})


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
