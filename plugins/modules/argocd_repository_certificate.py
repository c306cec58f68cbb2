#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_repository_certificate
short_description: Have Argo CD trust a repository server's certificate or SSH host keys
version_added: 1.1.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Argo CD keeps one chain of certificates for each host, and one SSH key of each type. A task replaces those that it
    gives, and the others stay.
  - A stored SSH key whose line is hashed, or lists several hosts, is not changed. The task fails with V(conflict).
  - The repo server reads them from a mounted ConfigMap, so it may take a minute or two to use them.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._lifecycle.state
  - gitops.lifecycle._argocd
options:
  host:
    description: The server's name. For SSH on another port than 22, write C([host]:port).
    type: str
    required: true
  type:
    description: The protocol.
    type: str
    choices: [https, ssh]
    required: true
  data:
    description:
      - For V(https), the certificates in PEM. For V(ssh), lines as C(ssh-keyscan) prints them, or a C(.pub) file.
      - With O(state=absent) and V(ssh), only these keys go. Without O(data), all of that host go.
    type: str
"""

EXAMPLES = r"""
- name: Trust the company's CA for the git server
  gitops.lifecycle.argocd_repository_certificate:
    host: git.example.com
    type: https
    data: "{{ lookup('ansible.builtin.file', company_ca_file) }}"

- name: Trust its SSH host key
  gitops.lifecycle.argocd_repository_certificate:
    host: git.example.com
    type: ssh
    data: "{{ host_key }}"
"""

RETURN = r"""
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._argocd.client import ARGOCD
from ..module_utils._base.adapter import run_module
from ..module_utils._base.options import STATE
from ..module_utils._base.task import Module
from ..module_utils._kinds.argocd_settings.certificate import converge

OPTIONS = {
    **ARGOCD.options,
    **STATE,
    "host": {"type": "str", "required": True},
    "type": {"type": "str", "choices": ["https", "ssh"], "required": True},
    "data": {"type": "str"},
}
MODULE = Module(OPTIONS, converge, {"required_if": [("state", "present", ["data"])]})


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
