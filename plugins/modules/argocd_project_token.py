#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_project_token
short_description: Issue, rotate and revoke the token of a project's role
version_added: 1.1.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Argo CD shows a token only once. So RV(token) is returned only by the run that issues it. Store it in the next task.
  - A rotation issues the new token, and then revokes the old one. Tokens that have another O(name), or that this module
    has not issued, stay.
  - In a play with several hosts, give the task C(run_once). Otherwise each host revokes the other hosts' tokens.
  - Its result is hidden as with C(no_log). With C(async), give C(no_log) to the task that fetches the result.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._lifecycle.state
  - gitops.lifecycle._argocd
  - gitops.lifecycle._argocd.token
options:
  project:
    description: The Argo CD project.
    type: str
    required: true
  role:
    description: One of the project's roles.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Have a project with a role
  gitops.lifecycle.argocd_project:
    name: releases
    spec:
      roles:
        - {name: deployer, policies: ["p, proj:releases:deployer, applications, sync, releases/*, allow"]}

- name: Replace the role's token once it is a week old
  gitops.lifecycle.argocd_project_token:
    project: releases
    role: deployer
    name: pipeline
    renew_after: 604800
  register: issued
"""

RETURN = r"""
token:
  description: The new token.
  returned: when one was issued
  type: str
id:
  description: The token's id in Argo CD, which is O(name) with a random ending.
  returned: with O(state=present)
  type: str
issued_at:
  description: When it was issued, by the server's clock.
  returned: with O(state=present)
  type: str
expires_at:
  description: When it expires, or null.
  returned: with O(state=present)
  type: str
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._argocd.client import ARGOCD
from ..module_utils._base.adapter import run_module
from ..module_utils._base.task import Module
from ..module_utils._kinds.argocd_settings.token import TOKEN, of_role

OPTIONS = {
    **ARGOCD.options,
    **TOKEN,
    "project": {"type": "str", "required": True},
    "role": {"type": "str", "required": True},
}
MODULE = Module(OPTIONS, of_role, returns_secret=True)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
