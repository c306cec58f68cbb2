#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: tower_ledger_migrate
short_description: Move the ledger to its own namespace in Kubernetes
version_added: 1.1.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Moves each record whole, once no job holds its lease.
  - From the namespace C(argocd), it moves those of all instances and Applications, unless O(ledger_namespace) names
    another than the default. From Gitea, it moves those of the organisation, and then archives the ledger's repository.
  - The instances keep running, and no Application is changed. It can be killed and run again.
  - Afterwards each task needs O(ledger=kubernetes). One without it is refused.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._argocd
  - gitops.lifecycle._gitea
  - gitops.lifecycle._tower
  - gitops.lifecycle._git
  - gitops.lifecycle._ledger
options:
  stall_timeout:
    description: Fail when other jobs hold the remaining records for this many seconds. Defaults to 600.
    type: int
"""

EXAMPLES = r"""
- name: Move the records of the organisation in GITEA_ORG
  gitops.lifecycle.tower_ledger_migrate:
    stall_timeout: 300
"""

RETURN = r"""
moved:
  description: The codes whose records this run has moved, or in check mode would move.
  returned: success
  type: list
  elements: str
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._base.adapter import run_module
from ..module_utils._base.task import Module
from ..module_utils._kinds.instance.platform import TOWER
from ..module_utils._kinds.instance.tasks.ledger_migrate import migrate

MODULE = Module({**TOWER, "stall_timeout": {"type": "int"}}, migrate)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
