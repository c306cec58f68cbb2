#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_sync
short_description: Sync an Argo CD Application
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Refreshes the Application, syncs it if anything differs, and waits for that sync. One that is running is awaited
    first.
  - Check mode does not refresh, so it uses the last commit that Argo CD has seen.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._lifecycle.waiting
  - gitops.lifecycle._argocd
  - gitops.lifecycle._argocd.place
  - gitops.lifecycle._argocd.wait_for
  - gitops.lifecycle._argocd.rotating
  - gitops.lifecycle._gitea
  - gitops.lifecycle._ledger
  - gitops.lifecycle._ledger.manual
  - gitops.lifecycle._ledger.leasing
options:
  name:
    description: The Application.
    type: str
    required: true
  revision:
    description:
      - Sync to this revision, as text, and not to the spec's. Auto-sync, if it is on, goes back to the spec's.
      - Only a full commit id or a chart version can be recognised as done. A branch or a tag syncs on every run.
    type: raw
  source_position:
    description: The source, counted from 1, that O(revision) is about.
    type: int
    default: 1
  resources:
    description:
      - Sync only these objects, and wait only for their health. O(prune) then takes only those.
      - Argo CD runs no hooks in such a sync, and leaves it out of its history.
    type: list
    elements: dict
    version_added: 1.1.0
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
  prune:
    description: Delete the objects that have left the source.
    type: bool
    default: false
  adopt:
    description:
      Go on although Argo CD cannot render a child yet, so that nothing shows what it takes over.
    type: bool
    default: false
    version_added: 2.0.0
  delete_volumes:
    description: Let the sync, and O(prune), take volumes and Namespaces.
    type: bool
    default: false
    version_added: 2.0.0
  recreate:
    description:
      - Delete the O(resources) that differ from their source, and make them again. That is the way out of a field that
        cannot change.
      - A StatefulSet keeps its claims, and its pods unless its selector changes. A volume needs O(delete_volumes).
    type: bool
    default: false
    version_added: 2.0.0
  always:
    description: Sync although nothing differs, which runs the hooks.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Declare an Application without auto-sync
  gitops.lifecycle.argocd_application:
    name: reports
    spec:
      source: {repoURL: "{{ chart_repo }}", path: .}
      destination: {name: in-cluster, namespace: tenants}

- name: Deploy it now
  gitops.lifecycle.argocd_sync:
    name: reports
    prune: true
"""

RETURN = r"""
uid:
  description: The uid of the Application that was synced.
  returned: success
  type: str
deleted:
  description: What has gone with this sync, if the task waits.
  returned: success
  type: list
  elements: dict
  version_added: 2.0.0
application:
  description: The Application afterwards, as M(gitops.lifecycle.argocd_application) returns it.
  returned: success
  type: dict
blockers:
  description: The objects that failed to sync or are not healthy.
  returned: when the sync or the wait fails
  type: list
  elements: dict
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
from ..module_utils._base.task import Module
from ..module_utils._kinds.application.chosen import RESOURCES
from ..module_utils._kinds.application.sync import asked
from ..module_utils._kinds.instance.tasks.manual import MANUAL, run
from ..module_utils._model.options import ROTATING, WAIT_FOR

OPTIONS = {
    **MANUAL,
    **WAIT_FOR,
    **ROTATING,
    "resources": RESOURCES,
    "revision": {"type": "raw"},
    "source_position": {"type": "int", "default": 1},
    "prune": {"type": "bool", "default": False},
    "adopt": {"type": "bool", "default": False},
    "delete_volumes": {"type": "bool", "default": False},
    "recreate": {"type": "bool", "default": False},
    "always": {"type": "bool", "default": False},
}
MODULE = Module(OPTIONS, lambda task: run(asked, task))


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
