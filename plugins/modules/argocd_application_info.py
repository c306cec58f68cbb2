#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_application_info
short_description: Report on Argo CD Applications
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Finds one Application by name, or lists them by project and labels. For a terminating one it says what blocks the
    delete.
  - An empty list for a name is proof of absence. A refusal by Argo CD, or a proxy's error page, fails the task.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._argocd
  - gitops.lifecycle._argocd.place
  - gitops.lifecycle._argocd.diagnose
  - gitops.lifecycle._ledger
  - gitops.lifecycle._ledger.plain
options:
  name:
    description: One Application. If unset, all that match are returned.
    type: str
  selector:
    description: A label selector, such as C(tier=web,region in (eu,us)).
    type: str
"""

EXAMPLES = r"""
- name: List the web tier
  gitops.lifecycle.argocd_application_info:
    project: default
    selector: tier=web
  register: web
"""

RETURN = r"""
applications:
  description:
    - Each has C(name), C(app_namespace), C(uid), C(project), C(destination), C(terminating), C(sync), C(health),
      C(revisions), C(labels), C(annotations), C(finalizers), C(spec) with secrets masked, C(resources), C(conditions)
      and C(blockers).
    - C(history) has the last 10 syncs. With O(diagnose), C(troubles) has each unhealthy object, with C(why), its
      C(events), and the C(logs) of its pods.
    - With O(ledger), each also has C(operations), C(last_operation), C(leftovers) and C(retained).
  returned: success
  type: list
  elements: dict
state:
  description: V(present), V(absent), V(creating) or V(deleting).
  returned: with O(ledger) and O(name)
  type: str
  version_added: 1.1.0
operations:
  description: The last 50 operations on this name, oldest first, also once the Application is gone.
  returned: with O(ledger) and O(name)
  type: list
  elements: dict
  version_added: 1.1.0
last_operation:
  description: The last of those.
  returned: with O(ledger) and O(name)
  type: dict
  version_added: 1.1.0
lease_held:
  description: Whether a job holds the lease now.
  returned: with O(ledger) and O(name)
  type: bool
  version_added: 1.1.0
leftovers:
  description: What earlier deletes have not proved gone.
  returned: with O(ledger) and O(name)
  type: list
  elements: dict
  version_added: 1.1.0
retained:
  description: What earlier deletes have left by design.
  returned: with O(ledger) and O(name)
  type: list
  elements: dict
  version_added: 1.1.0
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._argocd.applications import PLACE
from ..module_utils._argocd.client import ARGOCD
from ..module_utils._argocd.troubles import DIAGNOSE
from ..module_utils._base.adapter import run_module
from ..module_utils._base.task import Module
from ..module_utils._kinds.application.report import report
from ..module_utils._ledger.options import PLAIN_LEDGER

OPTIONS = {**ARGOCD.options, **PLACE, **PLAIN_LEDGER, **DIAGNOSE, "name": {"type": "str"}, "selector": {"type": "str"}}
MODULE = Module(OPTIONS, report, {"mutually_exclusive": [("name", "selector")]})


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
