#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: tower_instance
short_description: Create, change or delete a tenant instance
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - An instance is a file of Helm values in git, and the Application C(<code>) that renders a shared chart with them.
    The file is in the private repository C(tenant-<code>) in Gitea, or anywhere with O(values_repo).
  - Each change runs under a lease in the ledger, so a create never lands on a delete, and a killed job is finished by
    running it again.
  - Defaults apply at creation only. On an existing instance, an option that is left out keeps what is there.
  - "Most tasks need only these options: O(code), O(state), O(chart_repo), O(chart_revision), O(values),
    O(merge_values), O(namespace), O(if_deleting), O(delete_volumes) and O(force). The addresses and the credentials
    usually come from the environment."
  - Only the collection's own roles and playbooks need O(preflight), O(already_stalled), O(must_exist), O(if_due),
    O(cluster_dead_for) and O(actor).
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._lifecycle.state
  - gitops.lifecycle._lifecycle.waiting
  - gitops.lifecycle._lifecycle.gate
  - gitops.lifecycle._lifecycle.forcing
  - gitops.lifecycle._lifecycle.replacing
  - gitops.lifecycle._argocd
  - gitops.lifecycle._argocd.wait_for
  - gitops.lifecycle._argocd.if_frozen
  - gitops.lifecycle._argocd.changing
  - gitops.lifecycle._argocd.rotating
  - gitops.lifecycle._tower.review
  - gitops.lifecycle._argocd.deleting
  - gitops.lifecycle._gitea
  - gitops.lifecycle._tower
  - gitops.lifecycle._git
  - gitops.lifecycle._ledger
  - gitops.lifecycle._ledger.leasing
  - gitops.lifecycle._tower.instance
  - gitops.lifecycle._tower.layout
options:
  code:
    description: The instance's name, as text. A lower-case DNS label of at most 53 characters.
    type: raw
    required: true
  depends_on:
    description:
      The codes of instances that must be Healthy before this one is created, and that are not deleted before it.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Create an instance, after any earlier delete of that code has ended
  gitops.lifecycle.tower_instance:
    code: acme
    gitea_org: tower
    chart_repo: "{{ chart_repo }}"
    values: {image: {tag: "16.0"}, replicas: 2}
    if_deleting: wait

- name: Change one value
  gitops.lifecycle.tower_instance:
    code: acme
    gitea_org: tower
    values: {image: {tag: "17.0"}}
    merge_values: true

- name: Delete it, and archive its repository
  gitops.lifecycle.tower_instance:
    code: acme
    gitea_org: tower
    state: absent
"""

RETURN = r"""
code:
  description: The instance's code.
  returned: success
  type: str
uid:
  description: The uid of the object that is there, or that the delete was about.
  returned: success
  type: str
repository:
  description: The full name of the tenant's repository, or its O(values_repo).
  returned: present
  type: str
commit:
  description: The commit of the values that was awaited.
  returned: present
  type: str
application:
  description: The Application's C(name), C(project), C(destination), C(sync), C(health) and C(revisions).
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
delete_with:
  description: The options with which a re-create must delete, so that the create finds what it needs.
  returned: with O(preflight)
  type: dict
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
operation:
  description: The id of this update in the operation log.
  returned: when an update has changed something
  type: str
  version_added: 1.1.0
rolled_back:
  description: Whether the old state is back, and healthy.
  returned: when a rollout fails with O(on_failure=rollback)
  type: bool
  version_added: 1.1.0
review:
  description: The C(branch) that has the change, and on Gitea the C(url) of its pull request.
  returned: with the reason V(awaiting_approval)
  type: dict
  version_added: 1.1.0
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._base.adapter import run_module
from ..module_utils._base.task import Module
from ..module_utils._kinds.instance.options import CODE, INSTANCE
from ..module_utils._kinds.instance.platform import TOWER
from ..module_utils._kinds.instance.tasks.instance import converge
from ..module_utils._ledger.options import LEASING

MODULE = Module({**TOWER, **LEASING, **CODE, **INSTANCE}, converge)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
