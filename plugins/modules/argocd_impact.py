#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_impact
short_description: Say what merging a revision would do to the Applications of a repository
version_added: 2.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Has Argo CD render each Application that the change can reach, through parents and ApplicationSets at any depth,
    and compares that with the cluster. It fails with the reason that M(gitops.lifecycle.argocd_commit) would give.
  - It changes nothing, but makes temporary Applications for a moment, also in check mode.
  - For a revision that is behind O(branch), it pushes their merge to a reference that is no branch, and removes that
    again. Check mode refuses such a revision.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._argocd
  - gitops.lifecycle._argocd.rotating
  - gitops.lifecycle._gitea
  - gitops.lifecycle._git
  - gitops.lifecycle._git.repository
options:
  revision:
    description: The branch, tag, whole commit id or reference to be merged, such as C(refs/pull/7/head).
    type: raw
    required: true
"""

EXAMPLES = r"""
- name: Make a repository
  gitops.lifecycle.gitea_repo:
    owner: tower
    name: proposals
    files: {README.md: Our tenants.}

- name: See what a merge would do
  gitops.lifecycle.argocd_impact:
    repo: "{{ lookup('env', 'GITEA_BASE_URL') }}/tower/proposals.git"
    revision: "{{ pull_request_branch | default('main') }}"
"""

RETURN = r"""
changes:
  description:
    - Each object and Application that is affected, with its C(application), a C(diff) and a C(note).
    - Its C(action) is V(create), V(update), V(delete), V(keep) for what is left behind, or V(unknown).
  returned: also when the change is refused
  type: list
  elements: dict
applications:
  description: The Applications that are affected, each with C(name), C(app_namespace) and C(action).
  returned: when the change was planned
  type: list
  elements: dict
plan:
  description: What the checks have seen. Each entry names an object, with its C(action) and with C(owned).
  returned: also when the change is refused
  type: list
  elements: dict
markdown:
  description: The changes for a pull request, with deletes and volumes first, in less than 65,536 characters.
  returned: also when the change is refused
  type: str
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._base.adapter import run_module
from ..module_utils._base.task import Module
from ..module_utils._kinds.commit.target import REPOSITORY
from ..module_utils._kinds.commit.task import impact

MODULE = Module({**REPOSITORY, "revision": {"type": "raw", "required": True}}, impact)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
