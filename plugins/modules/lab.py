#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: lab
short_description: Start or stop real servers for your tests
version_added: 1.1.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - The lab is Argo CD, Gitea and a Kubernetes API server, as plain processes on loopback. No container runs in it.
  - The first start installs them from conda-forge, about 2 GB, into C(~/.cache/gitops-lifecycle) or E(LAB_CACHE).
  - Each molecule scenario gets a lab of its own. If E(LAB_FOLDER) names a running lab, the task uses that one, and
    never stops it.
requirements:
  - Linux on x86-64
  - py-rattler, to install the servers
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle.controller
  - gitops.lifecycle._lifecycle.lab
options:
  state:
    description: Whether the lab runs. V(absent) also deletes all of its data.
    type: str
    choices: [present, absent]
    default: present
  argocd_version:
    description: A version of Argo CD that conda-forge has. By default it is E(LAB_ARGOCD_VERSION), else 3.4.3.
    type: str
  argocd_crds:
    description:
      - A folder with Argo CD's own C(*-crd.yaml) files. By default it is E(LAB_CRDS).
      - Without one, the lab uses CRDs that have no schema.
    type: path
"""

EXAMPLES = r"""
- name: Start the lab
  gitops.lifecycle.lab:

- name: Stop it
  gitops.lifecycle.lab:
    state: absent
"""

RETURN = r"""
folder:
  description: The folder with the servers' data. Their logs are in C(logs), and C(lab.env) sets a shell's variables.
  returned: when the lab runs
  type: str
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""
