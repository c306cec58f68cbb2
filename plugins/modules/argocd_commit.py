#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_commit
short_description: Change the Applications that git owns, by one commit that is checked and proved
version_added: 2.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Plans the commit as M(gitops.lifecycle.argocd_impact) does, and pushes it only if it passes all checks. If another
    commit lands first, it plans again.
  - It then has the parents and the ApplicationSets look, proves each delete, and waits until all that it has created
    or changed is healthy.
  - A job that was killed is finished by running it again.
  - Check mode shows which files change. To see what happens in the cluster, set O(preview).
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._lifecycle.waiting
  - gitops.lifecycle._lifecycle.forcing
  - gitops.lifecycle._argocd.wait_for
  - gitops.lifecycle._argocd.if_frozen
  - gitops.lifecycle._argocd.changing
  - gitops.lifecycle._argocd
  - gitops.lifecycle._argocd.rotating
  - gitops.lifecycle._gitea
  - gitops.lifecycle._git
  - gitops.lifecycle._git.repository
options:
  message:
    description: The commit's message. What the commit has to prove is added below it.
    type: str
    required: true
  moves:
    description: For each file or folder to be moved, its new path. Moves come first.
    type: dict
    default: {}
  files:
    description: For each path, the file's text. V(null) removes a file or a whole folder.
    type: dict
    default: {}
  edits:
    description:
      - For each path, a mapping that is merged into that YAML file. No other byte changes. A list is replaced whole.
      - If the file has several documents, the mapping names one by its C(kind) and C(metadata.name).
    type: dict
    default: {}
  if_deleting:
    description: What to do if the commit would bring back something that is still being deleted.
    type: str
    choices: [fail, wait]
    default: fail
  review:
    description:
      - Push the commit to a branch of its own. On Gitea it becomes a pull request, with RV(markdown).
      - Until that is merged, the task fails with V(awaiting_approval). After that it proves the change.
    type: bool
    default: false
  actor:
    description: Who is named in the commit's message. Defaults to AWX's user and job, or else the local account.
    type: dict
    suboptions:
      user:
        description: A person or a system.
        type: str
      job:
        description: The id of the AWX job.
        type: str
"""

EXAMPLES = r"""
- name: Make a repository
  gitops.lifecycle.gitea_repo:
    owner: tower
    name: platform
    files:
      tenants/acme/values.yaml: "replicas: 1"
      tenants/initech/values.yaml: "replicas: 1"

- name: Scale one tenant and offboard another, whose volumes stay
  gitops.lifecycle.argocd_commit:
    repo: "{{ lookup('env', 'GITEA_BASE_URL') }}/tower/platform.git"
    message: Scale acme, and offboard initech
    edits:
      tenants/acme/values.yaml: {replicas: 2}
    files:
      tenants/initech: null
    keep_volumes: true
"""

RETURN = r"""
commit:
  description: The commit that has the change.
  returned: once it has landed
  type: str
deleted:
  description: The Applications and objects that are proved gone.
  returned: success
  type: list
  elements: dict
retained:
  description: What has left git and stays, such as kept volumes or the objects of a child without a finalizer.
  returned: success
  type: list
  elements: dict
leftovers:
  description: What a forced delete has left.
  returned: success
  type: list
  elements: dict
inherited:
  description: The objects that were already there, and are taken over.
  returned: success
  type: list
  elements: dict
finished:
  description: Whether the commit is proved. If not, the next run that waits does so.
  returned: success
  type: bool
blockers:
  description: What a check has objected to, or what holds a delete or a rollout up.
  returned: failure
  type: list
  elements: dict
review:
  description: The C(branch), and on Gitea the C(url), at which the change waits.
  returned: with O(review), until it is merged
  type: dict
rolled_back:
  description: Whether a second commit has undone it, and all is healthy as before.
  returned: when it fails with O(on_failure=rollback)
  type: bool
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
from ..module_utils._base.options import FORCING, GATE, WAITING
from ..module_utils._base.task import Module
from ..module_utils._kinds.commit.files import FILES
from ..module_utils._kinds.commit.target import REPOSITORY
from ..module_utils._kinds.commit.task import commit
from ..module_utils._ledger.options import LEASING
from ..module_utils._model.options import IF_FROZEN, ON_FAILURE, PREVIEWING, WAIT_FOR

OPTIONS = {
    **REPOSITORY,
    **FILES,
    **WAITING,
    **WAIT_FOR,
    **GATE,
    **FORCING,
    **IF_FROZEN,
    **ON_FAILURE,
    **PREVIEWING,
    "message": {"type": "str", "required": True},
    "review": {"type": "bool", "default": False},
    "actor": LEASING["actor"],
}
MODULE = Module(OPTIONS, commit)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
