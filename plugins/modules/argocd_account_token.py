#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_account_token
short_description: Issue, rotate and revoke an Argo CD account's token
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
  account:
    description: The local account. It needs the capability C(apiKey).
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Have a token that lives for 90 days, and replace it 30 days before its end
  gitops.lifecycle.argocd_account_token:
    account: ci
    name: pipeline
    expires_in: 7776000
    renew_before: 2592000
  register: issued

- name: Use it
  gitops.lifecycle.argocd_login:
    argocd_token: "{{ issued.token }}"
  when: issued.token is defined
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
from ..module_utils._kinds.argocd_settings.token import TOKEN, of_account

OPTIONS = {**ARGOCD.options, **TOKEN, "account": {"type": "str", "required": True}}
MODULE = Module(OPTIONS, of_account, returns_secret=True)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
