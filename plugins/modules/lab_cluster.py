#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: lab_cluster
short_description: Add a cluster to the lab, kill it, or bring it back
version_added: 1.1.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - The cluster is the lab's own API server under another address. It shares its objects with C(in-cluster).
  - Use O(name) as an Application's destination.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle.controller
  - gitops.lifecycle._lifecycle.lab
options:
  name:
    description: The name under which Argo CD lists the cluster.
    type: str
    required: true
  state:
    description: A V(dead) cluster stays in Argo CD's list, and refuses all connections.
    type: str
    choices: [running, dead, absent]
    default: running
"""

EXAMPLES = r"""
- name: Add a cluster
  gitops.lifecycle.lab_cluster:
    name: customer

- name: Kill it
  gitops.lifecycle.lab_cluster:
    name: customer
    state: dead
"""

RETURN = r"""
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""
