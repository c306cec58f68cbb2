#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_teardown
short_description: Delete many Argo CD Applications, with proof
version_added: 2.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Plans and checks all deletes before the first, and then starts their cascades together.
  - An Application goes after those that need it for their finalizers or their Namespace. Otherwise one that stalls
    holds up no other.
  - It refuses an instance, and any other Application that a ledger has on record.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._lifecycle.waiting
  - gitops.lifecycle._lifecycle.forcing
  - gitops.lifecycle._argocd
options:
  selector:
    description: Delete the Applications with these labels, such as C(purpose=preview). An empty one is refused.
    type: str
  names:
    description: Delete these Applications. One that does not exist is passed over.
    type: list
    elements: str
  older_than:
    description: Only those that were created at least this long ago, such as V(3d) or V(12h), by Argo CD's clock.
    type: str
  at_most:
    description: If more than this many match, none is deleted.
    type: int
    default: 20
  project:
    description: Only Applications of this project.
    type: str
  app_namespace:
    description: Only Applications in this namespace.
    type: str
  delete_volumes:
    description: Also take the claims of StatefulSets, and a Namespace whose contents Argo CD does not show.
    type: bool
  keep_volumes:
    description: Also keep the claims that the Applications render, and their passwords.
    type: bool
  delete_shared_namespace:
    description: Allow a cascade to delete a Namespace to which an Application deploys that stays.
    type: bool
  protected:
    description: With V(false), those with the mark of protection go too.
    type: bool
"""

EXAMPLES = r"""
- name: Remove the environments of pull requests that are older than three days
  gitops.lifecycle.argocd_teardown:
    selector: purpose=pull-request
    older_than: 3d
    delete_volumes: true
"""

RETURN = r"""
applications:
  description:
    - For each, its C(name) and the result of its delete, as M(gitops.lifecycle.argocd_application) gives it.
    - One that failed has C(failed), C(reason) and C(msg); one that was not tried has C(skipped) and C(msg).
  returned: once the checks are passed
  type: list
  elements: dict
deleted:
  description: All objects that are proved gone.
  returned: once the checks are passed
  type: list
  elements: dict
retained:
  description: All objects that stay on purpose.
  returned: once the checks are passed
  type: list
  elements: dict
leftovers:
  description: All objects that a forced delete has left.
  returned: once the checks are passed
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
from ..module_utils._base.options import FORCING, WAITING
from ..module_utils._base.task import Module
from ..module_utils._kinds.application.teardown import converge
from ..module_utils._model.options import CONSENTING

WAYS = ("selector", "names")
OPTIONS = {
    **ARGOCD.options,
    **PLACE,
    **WAITING,
    **FORCING,
    **CONSENTING,
    "selector": {"type": "str"},
    "names": {"type": "list", "elements": "str"},
    "older_than": {"type": "str"},
    "at_most": {"type": "int", "default": 20},
}
MODULE = Module(OPTIONS, converge, {"required_one_of": [WAYS], "mutually_exclusive": [WAYS]})


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
