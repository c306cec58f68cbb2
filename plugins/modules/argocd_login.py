#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_login
short_description: Log in to Argo CD once for a whole play
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - A password login takes up to a second. This returns a token, good for a day, to pass to the other tasks as
    O(argocd_token).
  - Its result is hidden as with C(no_log). With C(async), give C(no_log) to the task that fetches the result.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._argocd
"""

EXAMPLES = r"""
- name: Log in
  gitops.lifecycle.argocd_login:
    argocd_username: admin
    argocd_password: "{{ admin_password }}"
  register: login

- name: Use the token
  gitops.lifecycle.argocd_application_info:
    name: guestbook
    argocd_token: "{{ login.token }}"
"""

RETURN = r"""
token:
  description: The session token.
  returned: success
  type: str
username:
  description: The account that it is for.
  returned: success
  type: str
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._argocd.client import ARGOCD, log_in
from ..module_utils._base.adapter import run_module
from ..module_utils._base.task import Module

MODULE = Module(ARGOCD.options, log_in, returns_secret=True)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
