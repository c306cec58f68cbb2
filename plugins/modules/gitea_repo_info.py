#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gitea_repo_info
short_description: Report on Gitea repositories
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description: Reads one repository, with files if asked to, or lists all of an owner's.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._gitea
options:
  owner:
    description: The organisation or account.
    type: str
    required: true
  name:
    description: One repository. If unset, all that the account can see are returned.
    type: str
  files:
    description: With O(name), paths whose text is returned, unmasked, from the default branch.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Read the chart's defaults
  gitops.lifecycle.gitea_repo_info:
    owner: tower
    name: instance-chart
    files: [values.yaml]
  register: chart
"""

RETURN = r"""
repositories:
  description:
    - Each as M(gitops.lifecycle.gitea_repo) returns it. The list is empty for a name that is missing.
    - With O(name) it also has C(commit), and C(files), in which a missing one is V(null).
  returned: success
  type: list
  elements: dict
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._base.adapter import run_module
from ..module_utils._base.task import Module
from ..module_utils._gitea.client import GITEA
from ..module_utils._kinds.gitea.repo import report

OPTIONS = {
    **GITEA.options,
    "owner": {"type": "str", "required": True},
    "name": {"type": "str"},
    "files": {"type": "list", "elements": "str", "default": []},
}
MODULE = Module(OPTIONS, report)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
