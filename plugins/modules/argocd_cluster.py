#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_cluster
short_description: Register a cluster with Argo CD
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Registers, changes or removes a destination cluster. Options that are left out keep what is there.
  - A cluster is not removed or renamed while Applications target it, since their objects could then never be deleted.
  - The connection settings replace the stored ones as a whole. Argo CD never shows them, so they are compared by
    a slow hash in the cluster's annotation C(gitops.lifecycle/connection). Another tool's change goes unseen.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._lifecycle.state
  - gitops.lifecycle._argocd
options:
  server:
    description: The URL of the cluster's API server. Registering needs it; afterwards O(name) alone finds the cluster.
    type: str
  name:
    description: The name by which Applications can target it.
    type: str
  bearer_token:
    description: The token with which Argo CD logs in there. A changed one is detected, and never shown.
    type: str
  ca_data:
    description: The cluster's CA, as PEM text.
    type: str
  insecure:
    description: Do not verify the cluster's certificate.
    type: bool
  config:
    description: Further connection settings as Argo CD spells them, such as C(execProviderConfig) or C(awsAuthConfig).
    type: dict
  namespaces:
    description: The only namespaces that Argo CD watches there. Empty means all.
    type: list
    elements: str
  cluster_resources:
    description: With O(namespaces), also manage cluster-wide objects.
    type: bool
  project:
    description: The project to which the cluster is scoped.
    type: str
  labels:
    description: Labels to set. Those of others stay, and V(null) removes one.
    type: dict
  annotations:
    description: Annotations to set. Those of others stay, and V(null) removes one.
    type: dict
"""

EXAMPLES = r"""
- name: Register a customer's cluster
  gitops.lifecycle.argocd_cluster:
    name: acme
    server: "{{ cluster_url }}"
    bearer_token: "{{ cluster_token }}"
    ca_data: "{{ lookup('ansible.builtin.file', cluster_ca_file) }}"
    labels: {region: eu}

- name: Remove it, once no Application targets it
  gitops.lifecycle.argocd_cluster:
    name: acme
    state: absent
"""

RETURN = r"""
cluster:
  description: Its settings, without the credentials.
  returned: present
  type: dict
applications:
  description: The names of the Applications that target it.
  returned: when a removal is refused
  type: list
  elements: str
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._argocd.client import ARGOCD
from ..module_utils._base.adapter import run_module
from ..module_utils._base.options import STATE
from ..module_utils._base.task import Module
from ..module_utils._kinds.argocd_settings.cluster import converge

OPTIONS = {
    **ARGOCD.options,
    **STATE,
    "server": {"type": "str"},
    "name": {"type": "str"},
    "bearer_token": {"type": "str", "no_log": True},
    "ca_data": {"type": "str"},
    "insecure": {"type": "bool"},
    "config": {"type": "dict", "no_log": True},
    "namespaces": {"type": "list", "elements": "str"},
    "cluster_resources": {"type": "bool"},
    "project": {"type": "str"},
    "labels": {"type": "dict"},
    "annotations": {"type": "dict"},
}
MODULE = Module(OPTIONS, converge, {"required_one_of": [("server", "name")]})


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
