#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_repository
short_description: Give Argo CD access to repositories
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Manages the credential of one repository, or of all below a prefix. The task describes it whole, since Argo CD
    shows little of it.
  - A changed password is detected, and never shown. Argo CD tries the credential of one repository, but not that of a
    prefix.
  - Do not use it for a prefix that a Secret of your own declares. Argo CD's API cannot tell, and adds a second Secret;
    the task then fails with C(conflict). So that check mode never does this, it does not compare a prefix's secret.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._lifecycle.state
  - gitops.lifecycle._argocd
options:
  url:
    description: The repository's URL, or with O(prefix) the start of the URLs.
    type: str
    required: true
  prefix:
    description: The credential serves every repository whose URL starts with O(url).
    type: bool
    default: false
  type:
    description: What the repository holds.
    type: str
    choices: [git, helm, oci]
    default: git
  username:
    description: The account with which Argo CD reads.
    type: str
  password:
    description: Its password or token.
    type: str
  ssh_private_key:
    description: The key for an SSH URL.
    type: str
  tls_client_cert_data:
    description: A client certificate, as PEM text.
    type: str
  tls_client_cert_key:
    description: That certificate's key.
    type: str
  enable_oci:
    description: The Helm repository is an OCI registry.
    type: bool
  insecure_oci_force_http:
    description: Reach an OCI registry without TLS. It needs Argo CD 3.1 or later.
    type: bool
    version_added: 1.1.0
  github_app_id:
    description: The id of the GitHub App as which Argo CD reads.
    type: int
    version_added: 1.1.0
  github_app_installation_id:
    description: The id of that App's installation.
    type: int
    version_added: 1.1.0
  github_app_private_key:
    description: That App's private key, as PEM text.
    type: str
    version_added: 1.1.0
  github_app_enterprise_base_url:
    description: For GitHub Enterprise, the URL of its API.
    type: str
    version_added: 1.1.0
  no_proxy:
    description: The hosts that are not reached through O(proxy), separated by commas.
    type: str
    version_added: 1.1.0
  proxy:
    description: The proxy through which Argo CD reaches it.
    type: str
  name:
    description: A name for one repository. Helm repositories need it.
    type: str
  project:
    description: The project to which one repository is scoped.
    type: str
  insecure:
    description: Do not verify the certificate or host key of one repository.
    type: bool
  enable_lfs:
    description: Fetch the large files of one repository.
    type: bool
"""

EXAMPLES = r"""
- name: Let Argo CD read all of an organisation
  gitops.lifecycle.argocd_repository:
    url: https://git.example.com/shop/
    prefix: true
    username: argocd
    password: "{{ read_token }}"
"""

RETURN = r"""
url:
  description: The URL as Argo CD has it.
  returned: present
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
from ..module_utils._kinds.argocd_settings.repository import converge

OPTIONS = {
    **ARGOCD.options,
    **STATE,
    "url": {"type": "str", "required": True},
    "prefix": {"type": "bool", "default": False},
    "type": {"type": "str", "choices": ["git", "helm", "oci"], "default": "git"},
    "username": {"type": "str"},
    "password": {"type": "str", "no_log": True},
    "ssh_private_key": {"type": "str", "no_log": True},
    "tls_client_cert_data": {"type": "str"},
    "tls_client_cert_key": {"type": "str", "no_log": True},
    "enable_oci": {"type": "bool"},
    "insecure_oci_force_http": {"type": "bool"},
    "github_app_id": {"type": "int"},
    "github_app_installation_id": {"type": "int"},
    "github_app_private_key": {"type": "str", "no_log": True},
    "github_app_enterprise_base_url": {"type": "str"},
    "proxy": {"type": "str"},
    "no_proxy": {"type": "str"},
    "name": {"type": "str"},
    "project": {"type": "str"},
    "insecure": {"type": "bool"},
    "enable_lfs": {"type": "bool"},
}
MODULE = Module(OPTIONS, converge, {"required_together": [("github_app_id", "github_app_private_key")]})


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
