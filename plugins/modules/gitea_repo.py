#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gitea_repo
short_description: Manage a Gitea repository
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Creates, changes, archives or deletes a repository. Options that are left out keep what is there.
  - Settings are read back after writing. A name whose repository has moved counts as free, and the move is never
    followed.
  - Gitea shows a private repository that the account may not see as missing.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._gitea
  - gitops.lifecycle._gitea.webhooks
options:
  owner:
    description: The organisation, or the account's own name.
    type: str
    required: true
  name:
    description: The repository's name.
    type: str
    required: true
  state:
    description: V(present) also undoes an archive. V(archived) needs the repository to exist.
    type: str
    choices: [present, archived, absent]
    default: present
  private:
    description: Whether only members can see it. At creation it defaults to V(true).
    type: bool
  description:
    description: The description.
    type: str
  default_branch:
    description: The default branch, to which O(files) go. At creation it defaults to V(main). Later it must exist.
    type: str
  template:
    description: The template to start from, as C(owner/name). It is used at creation only.
    type: str
  is_template:
    description: Whether this repository is a template.
    type: bool
  topics:
    description: All of its topics.
    type: list
    elements: str
  files:
    description:
      Paths with their text, or V(null) to remove the file. All that differ go in one commit, and other files stay.
    type: dict
  binary_files:
    description: Paths with their content in base64. They go in the same commit.
    type: dict
  commit_message:
    description: The message of that commit. By default it names the files.
    type: str
  collaborators:
    description: Collaborators. Those that are not listed stay.
    type: list
    elements: dict
    suboptions:
      user:
        description: The account.
        type: str
        required: true
      permission:
        description: What it may do.
        type: str
        choices: [read, write, admin]
        default: write
      state:
        description: Whether it is a collaborator.
        type: str
        choices: [present, absent]
        default: present
  deploy_keys:
    description: Deploy keys, each known by its title. Those that are not listed stay.
    type: list
    elements: dict
    suboptions:
      title:
        description: The key's title.
        type: str
        required: true
      key:
        description: The public key, in OpenSSH's format.
        type: str
      read_only:
        description: The key cannot push.
        type: bool
        default: true
      state:
        description: Whether the key is there.
        type: str
        choices: [present, absent]
        default: present
  protected_branches:
    description: Rules that keep branches from deletion and forced pushes. Those that are not listed stay.
    type: list
    elements: dict
    suboptions:
      pattern:
        description: A branch's name, or a pattern such as V(release/*).
        type: str
        required: true
      push:
        description: Whether ordinary pushes are allowed.
        type: bool
        default: true
      state:
        description: Whether the rule is there.
        type: str
        choices: [present, absent]
        default: present
"""

EXAMPLES = r"""
- name: A private repository with its first files
  gitops.lifecycle.gitea_repo:
    owner: tower
    name: runbooks
    topics: [operations]
    files:
      README.md: "# Runbooks\n"
      obsolete.md: null
    protected_branches: [{pattern: main}]

- name: Archive it
  gitops.lifecycle.gitea_repo:
    owner: tower
    name: runbooks
    state: archived
"""

RETURN = r"""
repository:
  description: Its C(id), C(owner), C(name), C(full_name), settings, C(topics) and URLs.
  returned: when it exists
  type: dict
commit:
  description: The head of the default branch.
  returned: when it has one
  type: str
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._base.adapter import run_module
from ..module_utils._base.task import Module
from ..module_utils._gitea.client import GITEA
from ..module_utils._kinds.gitea.attachments import ATTACHMENTS
from ..module_utils._kinds.gitea.repo import converge

OPTIONS = {
    **GITEA.options,
    **ATTACHMENTS,
    "owner": {"type": "str", "required": True},
    "name": {"type": "str", "required": True},
    "state": {"type": "str", "choices": ["present", "archived", "absent"], "default": "present"},
    "private": {"type": "bool"},
    "description": {"type": "str"},
    "default_branch": {"type": "str"},
    "template": {"type": "str"},
    "is_template": {"type": "bool"},
    "topics": {"type": "list", "elements": "str"},
    "files": {"type": "dict"},
    "binary_files": {"type": "dict"},
    "commit_message": {"type": "str"},
}
MODULE = Module(OPTIONS, converge)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
