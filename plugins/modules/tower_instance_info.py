#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: tower_instance_info
short_description: Report on one tenant instance, or audit all
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - With O(code), it returns that instance's state, health, commit and operation log.
  - Without, it audits all of the ledger's instances, with one request to Argo CD and two to Gitea for every 50.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._argocd
  - gitops.lifecycle._argocd.diagnose
  - gitops.lifecycle._gitea
  - gitops.lifecycle._tower
  - gitops.lifecycle._git
  - gitops.lifecycle._tower.layout
  - gitops.lifecycle._ledger
options:
  code:
    description: One instance, as text.
    type: raw
  since:
    description:
      - In the audit, also return in C(operations) what was done to all instances from then on, oldest first.
      - It is a date, a time such as V(2026-03-01T08:00:00Z), or an age such as V(7d).
      - Each has its C(code) and C(actor), and a delete its C(deleted_volumes).
    type: raw
    version_added: 2.0.0
  include_unmanaged:
    description:
      - In the audit, also list the Applications that are not this ledger's, and whether each could be adopted.
      - That is judged with O(values_repo), O(values_branch) and O(values_path), as an adoption would be.
    type: bool
    default: false
    version_added: 1.1.0
"""

EXAMPLES = r"""
- name: Look at one instance
  gitops.lifecycle.tower_instance_info:
    code: acme
    gitea_org: tower
  register: acme

- name: Audit all
  gitops.lifecycle.tower_instance_info:
    gitea_org: tower
  register: audit
"""

RETURN = r"""
instances:
  description:
    Each has C(code), C(state), C(health), C(sync), C(settings), C(repository_state), C(last_operation) and
    C(findings).
  returned: without O(code)
  type: list
  elements: dict
due:
  description: The codes whose grace period is over, by the ledger's clock. Each instance has its C(due_at).
  returned: in the audit
  type: list
  elements: str
  version_added: 2.0.0
needing_attention:
  description: The codes of the instances with findings.
  returned: without O(code)
  type: list
  elements: str
unmanaged:
  description:
    Each has C(name), C(app_namespace), C(project) and C(adoptable), and either C(why) not or the C(settings) that it
    would have.
  returned: with O(include_unmanaged)
  type: list
  elements: dict
  version_added: 1.1.0
state:
  description: V(present), V(absent), V(creating) or V(deleting).
  returned: with O(code)
  type: str
health:
  description: Argo CD's word for its health.
  returned: with O(code)
  type: str
sync:
  description: Argo CD's word for its sync status.
  returned: with O(code)
  type: str
findings:
  description:
    - Any of V(unhealthy), V(out_of_sync), V(terminating), V(unfinished_operation), V(forced), V(leftovers),
      V(repository_without_application) and V(application_without_repository). The audit also has V(unreadable_record).
  returned: with O(code)
  type: list
  elements: str
uid:
  description: The uid of the object that is there.
  returned: with O(code)
  type: str
managed:
  description: V(false) for an Application that lacks this ledger's mark.
  returned: with O(code)
  type: bool
settings:
  description: Its chart, destination and the like, under the names of M(gitops.lifecycle.tower_instance)'s options.
  returned: with O(code)
  type: dict
repository:
  description: The full name of the tenant's repository, or its C(values_repo).
  returned: with O(code)
  type: str
repository_state:
  description: V(present), V(archived) or V(absent). Files that only a repository's history has count as archived.
  returned: with O(code)
  type: str
commit:
  description: The head of that repository.
  returned: with O(code)
  type: str
synced_commit:
  description: The commit that Argo CD's status is about.
  returned: with O(code)
  type: str
operations:
  description:
    - The last 50 operations, oldest first.
    - Each has C(id), C(kind), C(status), C(actor), C(started_at), C(ended_at), C(uid), C(commit), C(replaces),
      C(error), C(chart_revision), C(rolled_back_to) and C(review_branch).
  returned: with O(code)
  type: list
  elements: dict
last_operation:
  description: The last of those.
  returned: with O(code)
  type: dict
history:
  description: The last 10 syncs, each with C(phase), C(revisions), C(by), C(started_at), C(ended_at) and C(message).
  returned: with O(code)
  type: list
  elements: dict
  version_added: 1.1.0
troubles:
  description:
    - Each unhealthy object, with C(why), its C(events), and the C(logs) of its pods.
    - An event has C(type), C(reason), C(message), C(count) and C(time). A log has C(pod), C(container) and C(lines).
  returned: with O(code) and O(diagnose)
  type: list
  elements: dict
  version_added: 1.1.0
lease_held:
  description: Whether a job holds the lease now.
  returned: with O(code)
  type: bool
diagnosis:
  description: Why its delete does not end, or why it is not healthy, and the next step.
  returned: with O(code)
  type: str
blockers:
  description: The objects that this is about.
  returned: with O(code)
  type: list
  elements: dict
leftovers:
  description: What earlier deletes have not proved gone.
  returned: with O(code)
  type: list
  elements: dict
retained:
  description: What earlier deletes have left by design.
  returned: with O(code)
  type: list
  elements: dict
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._argocd.troubles import DIAGNOSE
from ..module_utils._base.adapter import run_module
from ..module_utils._base.task import Module
from ..module_utils._kinds.instance.platform import TOWER
from ..module_utils._kinds.instance.tasks.audit import report
from ..module_utils._kinds.instance.values.layout import LAYOUT

MODULE = Module(
    {
        **TOWER,
        **LAYOUT,
        **DIAGNOSE,
        "code": {"type": "raw"},
        "since": {"type": "raw"},
        "include_unmanaged": {"type": "bool", "default": False},
    },
    report,
)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
