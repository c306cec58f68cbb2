#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: tower_fleet
short_description: Converge many tenant instances in one task
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Does what M(gitops.lifecycle.tower_instance) does, for a list, side by side. The task's options are the defaults
    of each entry.
  - A create starts when all that it depends on is Healthy, and deletes run in reverse. So an instance that another has
    to follow is always awaited, whatever O(wait) and O(wait_for) say. A cycle is refused before any write.
  - A failure stops only the instances that had to come after it. What the list omits is never touched.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._lifecycle.state
  - gitops.lifecycle._lifecycle.waiting
  - gitops.lifecycle._lifecycle.gate
  - gitops.lifecycle._lifecycle.forcing
  - gitops.lifecycle._argocd
  - gitops.lifecycle._argocd.wait_for
  - gitops.lifecycle._argocd.if_frozen
  - gitops.lifecycle._argocd.changing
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
  instances:
    description:
      Each entry has a C(code), and any options of M(gitops.lifecycle.tower_instance) that are about one instance.
    type: list
    elements: dict
    required: true
  concurrency:
    description: How many instances are worked on at once.
    type: int
    default: 8
  max_failures:
    description: No further instance is started once more than this many have failed. By default there is no limit.
    type: int
"""

EXAMPLES = r"""
- name: A database, the shop that needs it, and a tenant who has left
  gitops.lifecycle.tower_fleet:
    gitea_org: tower
    chart_repo: "{{ chart_repo }}"
    instances:
      - code: shop-db
      - code: shop-web
        depends_on: [shop-db]
        values: {replicas: 2}
      - code: initech
        state: absent
"""

RETURN = r"""
instances:
  description:
    - One result of M(gitops.lifecycle.tower_instance) for each entry, in the list's order.
    - One that failed has C(failed), C(reason) and C(msg); one that was not tried has C(skipped) and C(msg).
  returned: unless the input is refused
  type: list
  elements: dict
summary:
  description:
    - The codes of the C(instances) that would change, and how many objects they would C(create), C(update) and
      C(delete).
    - Each instance's own result has its C(changes), with their diffs only in diff mode.
  returned: with O(preview)
  type: dict
  version_added: 1.1.0
alerts:
  description: Those of all instances, each led by its code.
  returned: with O(preview)
  type: list
  elements: str
  version_added: 1.1.0
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._base.adapter import run_module
from ..module_utils._base.task import Module
from ..module_utils._kinds.instance.platform import TOWER
from ..module_utils._kinds.instance.tasks.fleet import SHARED, converge
from ..module_utils._ledger.options import LEASING

OPTIONS = {
    **TOWER,
    **LEASING,
    **SHARED,
    "instances": {"type": "list", "elements": "dict", "required": True},
    "concurrency": {"type": "int", "default": 8},
    "max_failures": {"type": "int"},
}
MODULE = Module(OPTIONS, converge)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
