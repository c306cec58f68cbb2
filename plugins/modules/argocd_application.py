#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_application
short_description: Create, change or delete an Argo CD Application safely
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - A create never lands on a delete that is still cascading, whichever tool began that.
  - A delete follows one uid, is proved, and says what blocks it and what stays behind.
  - With O(ledger), jobs on one name take turns, a killed job is resumed, and what a delete leaves is remembered.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._lifecycle.state
  - gitops.lifecycle._lifecycle.waiting
  - gitops.lifecycle._lifecycle.gate
  - gitops.lifecycle._lifecycle.forcing
  - gitops.lifecycle._lifecycle.replacing
  - gitops.lifecycle._argocd
  - gitops.lifecycle._argocd.declared
  - gitops.lifecycle._argocd.place
  - gitops.lifecycle._argocd.wait_for
  - gitops.lifecycle._argocd.if_frozen
  - gitops.lifecycle._argocd.changing
  - gitops.lifecycle._argocd.rotating
  - gitops.lifecycle._argocd.deleting
  - gitops.lifecycle._ledger
  - gitops.lifecycle._ledger.plain
  - gitops.lifecycle._ledger.leasing
options:
  renamed_from:
    description:
      - Take over the objects of the Application of this name, and remove that. No object is replaced, and no pod
        restarts.
      - The spec must render the same objects, so a chart needs the old name as its C(releaseName).
      - Once that Application has gone, the option does nothing.
    type: str
    version_added: 2.0.0
  reuse_data:
    description:
      With O(ledger), let a create take back the volumes and Secrets that an earlier one of this name has left.
    type: bool
    default: false
    version_added: 1.1.0
  forget_leftovers:
    description:
      Drop leftovers and retained data from the record, for this destination, or with O(state=absent) for all.
    type: bool
    default: false
    version_added: 1.1.0
  adopt:
    description:
      - With O(ledger), take over volumes and Secrets that no Application tracks, or an Application whose record is
        lost.
      - Go on although nothing shows what is taken over, since a child does not render or a project hides an object.
    type: bool
    default: false
    version_added: 1.1.0
  validate:
    description: Have Argo CD reach the repository and the cluster, and render the manifests, before it stores the spec.
    type: bool
    default: true
  guard:
    description:
      - Before a create or an update, look at the destination for an earlier delete's objects, and for those of other
        Applications.
      - A terminating Application is refused either way.
    type: bool
    default: true
  cascade:
    description: Delete the Application's objects too.
    type: bool
    default: true
  propagation_policy:
    description: How the cascade deletes. V(background) does not wait for pods. Defaults to V(foreground).
    type: str
    choices: [foreground, background]
"""

EXAMPLES = r"""
- name: Deploy, and wait until Synced and Healthy
  gitops.lifecycle.argocd_application:
    name: guestbook
    spec:
      project: default
      source: {repoURL: "{{ chart_repo }}", path: ., targetRevision: main}
      destination: {name: in-cluster, namespace: tenants}
      syncPolicy: {automated: {selfHeal: true}}
  register: guestbook

- name: Delete the Application with that uid, by force after two minutes without progress
  gitops.lifecycle.argocd_application:
    name: guestbook
    state: absent
    uid: "{{ guestbook.uid }}"
    stall_timeout: 120
    force: true
"""

RETURN = r"""
uid:
  description: The uid of the object that is there, or that the delete was about.
  returned: success
  type: str
application:
  description: Its C(name), C(project), C(destination), C(sync), C(health), C(revisions), metadata and C(spec).
  returned: present
  type: dict
inherited:
  description: Objects that were there before, and that the new Application has taken over.
  returned: present
  type: list
  elements: dict
empty_volumes:
  description: The new, empty volumes of a tenant that was there before, such as that of a renamed StatefulSet.
  returned: present
  type: list
  elements: dict
  version_added: 2.0.0
gate_checked:
  description: Whether this run has probed the destination. Check mode cannot, and an update need not.
  returned: present
  type: bool
deleted:
  description:
    - What has gone, or in check mode would go. For an update, what it or auto-sync has removed.
    - Here and below, each entry has C(group), C(kind), C(namespace), C(name), C(uid), C(finalizers) and C(why).
  returned: success
  type: list
  elements: dict
leftovers:
  description: What should have gone, and is not proved gone.
  returned: deleting
  type: list
  elements: dict
retained:
  description: What stays by design. For an update, what has left the source and was not pruned.
  returned: success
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
replaces:
  description: The uid that a re-create must delete, if any.
  returned: with O(preflight)
  type: str
  version_added: 1.1.0
changes:
  description:
    What would happen in the cluster. Each has C(group), C(kind), C(namespace), C(name), a C(diff), a C(note), and the
    C(action) V(create), V(update), V(delete), or V(keep) for what leaves the source but stays.
  returned: with O(preview)
  type: list
  elements: dict
  version_added: 1.1.0
alerts:
  description: Sentences about volumes that would go, what the run would refuse, and fields that cannot be changed.
  returned: with O(preview)
  type: list
  elements: str
  version_added: 1.1.0
would_change:
  description: Whether a real run would change anything, or the cluster has drifted.
  returned: with O(preview)
  type: bool
  version_added: 1.1.0
rolled_back:
  description: Whether the old state is back, and healthy.
  returned: when a rollout fails with O(on_failure=rollback)
  type: bool
  version_added: 1.1.0
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._argocd.applications import PLACE
from ..module_utils._argocd.client import ARGOCD
from ..module_utils._base.adapter import run_module
from ..module_utils._base.options import GATE, PREFLIGHT, STATE, WAITING
from ..module_utils._base.task import Module
from ..module_utils._kinds.application.task import converge
from ..module_utils._kinds.declared import DECLARED, DECLARED_RULES
from ..module_utils._ledger.options import LEASING, PLAIN_LEDGER
from ..module_utils._model.operation_options import REMEMBERING
from ..module_utils._model.options import DELETE_OPTIONS, IF_FROZEN, ON_FAILURE, PREVIEWING, ROTATING, WAIT_FOR

OPTIONS = {
    **ARGOCD.options,
    **DECLARED,
    **PLACE,
    **STATE,
    **WAITING,
    **WAIT_FOR,
    **IF_FROZEN,
    **ON_FAILURE,
    **PREVIEWING,
    **GATE,
    **PREFLIGHT,
    **DELETE_OPTIONS,
    **ROTATING,
    **PLAIN_LEDGER,
    **LEASING,
    **REMEMBERING,
    "renamed_from": {"type": "str"},
    "validate": {"type": "bool", "default": True},
    "guard": {"type": "bool", "default": True},
    "cascade": {"type": "bool", "default": True},
    "propagation_policy": {"type": "str", "choices": ["foreground", "background"]},
}
MODULE = Module(OPTIONS, converge, DECLARED_RULES)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
