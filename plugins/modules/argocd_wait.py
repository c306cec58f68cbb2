#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_wait
short_description: Wait for many Argo CD Applications
version_added: 1.1.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Waits until each is Synced and Healthy. It refreshes each once, and each set, so that no status is about an
    earlier commit. It syncs none.
  - It fails at once for one whose sync has failed, that a sync window holds, or that nothing will sync.
  - Check mode looks once, without a refresh, and returns RV(ready).
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._argocd
  - gitops.lifecycle._argocd.wait_for
  - gitops.lifecycle._gitea
  - gitops.lifecycle._git
options:
  names:
    description: Wait for these Applications, also for those that do not exist yet.
    type: list
    elements: str
    version_added: 2.0.0
  revision:
    description:
      - Wait until each is at this commit or a later one. Below a parent or a set, that is asked only of those that
        follow its branch.
      - To tell whether another commit is a later one, the task reads the repository, which must be on Gitea or on a
        host in O(git_hosts).
    type: raw
    version_added: 2.0.0
  selector:
    description: Wait for the Applications with these labels, such as C(team=blue,stage!=test).
    type: str
  applicationset:
    description: Wait for all Applications that this set generates, also those that it has yet to create.
    type: str
  parent:
    description: Wait until this Application is Synced, and then for all below it, through children and sets.
    type: str
  at_least:
    description: Wait until there are this many, so that a misspelt label is no success.
    type: int
    default: 1
  project:
    description: Only Applications of this project. With O(parent), the parent's project.
    type: str
  app_namespace:
    description: The namespace of the set or the parent, by default Argo CD's own. With O(selector), only that one.
    type: str
  stall_timeout:
    description: The seconds without progress of any Application after which the wait fails. The default is 1800.
    type: int
  wait_timeout:
    description: A limit in seconds for the whole task. By default there is none.
    type: int
"""

EXAMPLES = r"""
- name: Start an Application, and go on
  gitops.lifecycle.argocd_application:
    name: search
    labels: {team: search}
    spec:
      source: {repoURL: "{{ chart_repo }}", path: .}
      destination: {name: in-cluster, namespace: tenants}
      syncPolicy: {automated: {}}
    wait: false

- name: Wait for it and for the team's others
  gitops.lifecycle.argocd_wait:
    selector: team=search
"""

RETURN = r"""
ready:
  description: Whether all are ready. It is false only in check mode.
  returned: success
  type: bool
applications:
  description: Each with C(name), C(app_namespace), C(uid), C(project), C(sync), C(health) and C(revisions).
  returned: success
  type: list
  elements: dict
blockers:
  description: The Applications that are missing or not ready, or the objects of one whose sync has failed.
  returned: when the wait fails
  type: list
  elements: dict
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._argocd.applications import PLACE
from ..module_utils._argocd.client import ARGOCD
from ..module_utils._base.adapter import run_module
from ..module_utils._base.options import WAITING
from ..module_utils._base.task import Module
from ..module_utils._kinds.application.wait import converge
from ..module_utils._kinds.git_access import GIT_ACCESS
from ..module_utils._model.options import WAIT_FOR

WAYS = ("selector", "applicationset", "parent")
OPTIONS = {
    **GIT_ACCESS,
    "names": {"type": "list", "elements": "str"},
    "revision": {"type": "raw"},
    **ARGOCD.options,
    **PLACE,
    **WAIT_FOR,
    **{name: WAITING[name] for name in ("stall_timeout", "wait_timeout")},
    **{name: {"type": "str"} for name in WAYS},
    "at_least": {"type": "int", "default": 1},
}
MODULE = Module(OPTIONS, converge, {"required_one_of": [(*WAYS, "names")], "mutually_exclusive": [(*WAYS, "names")]})


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
