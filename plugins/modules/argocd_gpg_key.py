#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_gpg_key
short_description: Give Argo CD a GPG key with which it verifies commits
version_added: 1.1.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - A key with a new expiry, subkey or owner replaces the stored one. For that moment, Argo CD has neither.
  - An export that would undo a revocation is refused.
  - A key is not removed while a project lists it in C(signatureKeys).
  - O(public_key) is read with the program C(gpg), 2.2.8 or later.
  - Run one such task at a time, as with C(run_once). Argo CD mixes up the keys of requests that overlap.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._lifecycle.state
  - gitops.lifecycle._argocd
options:
  public_key:
    description: One key, as C(gpg --armor --export) prints it.
    type: str
  key_id:
    description: With O(state=absent), the key's long id or its fingerprint, as text, instead of O(public_key).
    type: raw
"""

EXAMPLES = r"""
- name: Trust the release manager's key
  gitops.lifecycle.argocd_gpg_key:
    public_key: "{{ release_key }}"
  register: trusted

- name: Take it away again
  gitops.lifecycle.argocd_gpg_key:
    key_id: "{{ trusted.key_id }}"
    state: absent
"""

RETURN = r"""
key_id:
  description: The key's long id, as a project's C(signatureKeys) wants it.
  returned: success
  type: str
fingerprint:
  description: Its fingerprint.
  returned: with O(state=present)
  type: str
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._argocd.client import ARGOCD
from ..module_utils._base.adapter import run_module
from ..module_utils._base.options import STATE
from ..module_utils._base.task import Module
from ..module_utils._kinds.argocd_settings.gpg_key import converge

OPTIONS = {
    **ARGOCD.options,
    **STATE,
    "public_key": {"type": "str", "no_log": False},
    "key_id": {"type": "raw", "no_log": False},
}
RULES = {
    "required_if": [("state", "present", ["public_key"])],
    "required_one_of": [("public_key", "key_id")],
    "mutually_exclusive": [("public_key", "key_id")],
}
MODULE = Module(OPTIONS, converge, RULES)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
