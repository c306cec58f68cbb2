#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gitea_org
short_description: Manage a Gitea organisation
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Creates, changes or deletes an organisation. Options that are left out keep what is there.
  - One that has repositories is not deleted. Its webhooks fire for all of its repositories.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._lifecycle.state
  - gitops.lifecycle._gitea
  - gitops.lifecycle._gitea.webhooks
options:
  name:
    description: The organisation's name.
    type: str
    required: true
  full_name:
    description: The name that is shown.
    type: str
  description:
    description: The description.
    type: str
  website:
    description: Its website.
    type: str
  location:
    description: Its location.
    type: str
  visibility:
    description: Who can see it. At creation it defaults to V(private).
    type: str
    choices: [public, limited, private]
"""

EXAMPLES = r"""
- name: An organisation for the shop
  gitops.lifecycle.gitea_org:
    name: shop
    full_name: The shop's configuration
"""

RETURN = r"""
organization:
  description: Its name and settings.
  returned: present
  type: dict
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._base.adapter import run_module
from ..module_utils._base.options import STATE
from ..module_utils._base.task import Module
from ..module_utils._gitea.client import GITEA
from ..module_utils._kinds.gitea.attachments import WEBHOOKS
from ..module_utils._kinds.gitea.org import converge

OPTIONS = {
    **GITEA.options,
    **STATE,
    **WEBHOOKS,
    "name": {"type": "str", "required": True},
    "full_name": {"type": "str"},
    "description": {"type": "str"},
    "website": {"type": "str"},
    "location": {"type": "str"},
    "visibility": {"type": "str", "choices": ["public", "limited", "private"]},
}
MODULE = Module(OPTIONS, converge)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
