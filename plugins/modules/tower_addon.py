#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: tower_addon
short_description: Add, configure or remove an addon of a tenant instance
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Edits one entry under C(addons) in the instance's C(addons.yaml), under its lease, and waits for that commit.
  - During a delete of the instance it fails with V(delete_in_progress), and after one with V(not_found), saying who
    deleted it.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._lifecycle.state
  - gitops.lifecycle._lifecycle.waiting
  - gitops.lifecycle._argocd
  - gitops.lifecycle._argocd.wait_for
  - gitops.lifecycle._argocd.if_frozen
  - gitops.lifecycle._argocd.changing
  - gitops.lifecycle._argocd.rotating
  - gitops.lifecycle._tower.review
  - gitops.lifecycle._gitea
  - gitops.lifecycle._tower
  - gitops.lifecycle._git
  - gitops.lifecycle._ledger
  - gitops.lifecycle._ledger.leasing
options:
  code:
    description: The instance, as text.
    type: raw
    required: true
  name:
    description: The addon, as text.
    type: raw
    required: true
  config:
    description:
      Its settings, as a mapping or as YAML text. If unset or blank, the present ones are kept. They go to git in clear.
    type: raw
  merge_config:
    description: Merge O(config) into the present settings, and not in their place.
    type: bool
    default: false
  delete_volumes:
    description: Let the change take a volume, such as a claim that the addon no longer renders. Defaults to V(false).
    type: bool
"""

EXAMPLES = r"""
- name: Have an instance
  gitops.lifecycle.tower_instance:
    code: globex
    gitea_org: tower
    chart_repo: "{{ chart_repo }}"

- name: Give it nightly backups
  gitops.lifecycle.tower_addon:
    code: globex
    gitea_org: tower
    name: backup
    config: {schedule: "0 3 * * *"}
"""

RETURN = r"""
addons:
  description: The names of the instance's addons afterwards.
  returned: success
  type: list
  elements: str
commit:
  description: The commit that was awaited.
  returned: success
  type: str
uid:
  description: The uid of its Application.
  returned: success
  type: str
retained:
  description: Objects that the chart no longer renders, and that were not pruned.
  returned: success
  type: list
  elements: dict
plan:
  description:
    - What the task set out to do. Each entry names an object, with its C(action) and with C(owned), which is V(yes),
      V(no) or V(unknown).
    - The actions are V(delete), V(prune), V(keep), V(take_over), V(overwrite) and V(create).
  returned: success
  type: list
  elements: dict
  version_added: 1.1.0
changes:
  description:
    What would happen in the cluster. Each has C(group), C(kind), C(namespace), C(name), a C(diff), a C(note), and the
    C(action) V(create), V(update), V(delete), or V(keep) for what leaves the source but stays.
  returned: with O(preview)
  type: list
  elements: dict
  version_added: 1.1.0
alerts:
  description: Sentences about volumes that would go, what the run would refuse, and fields that cannot be changed.
  returned: with O(preview)
  type: list
  elements: str
  version_added: 1.1.0
would_change:
  description: Whether a real run would change anything, or the cluster has drifted.
  returned: with O(preview)
  type: bool
  version_added: 1.1.0
rolled_back:
  description: Whether the old state is back, and healthy.
  returned: when a rollout fails with O(on_failure=rollback)
  type: bool
  version_added: 1.1.0
review:
  description: The C(branch) that has the change, and on Gitea the C(url) of its pull request.
  returned: with the reason V(awaiting_approval)
  type: dict
  version_added: 1.1.0
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._base.adapter import run_module
from ..module_utils._base.options import STATE, WAITING
from ..module_utils._base.task import Module
from ..module_utils._kinds.instance.options import CHANGING, CODE
from ..module_utils._kinds.instance.platform import TOWER
from ..module_utils._kinds.instance.tasks.addon import converge
from ..module_utils._ledger.options import LEASING
from ..module_utils._model.options import IF_FROZEN, WAIT_FOR

OPTIONS = {
    **TOWER,
    **LEASING,
    **CODE,
    **STATE,
    **WAITING,
    **WAIT_FOR,
    **IF_FROZEN,
    **CHANGING,
    "name": {"type": "raw", "required": True},
    "config": {"type": "raw"},
    "merge_config": {"type": "bool", "default": False},
    "delete_volumes": {"type": "bool"},
}
MODULE = Module(OPTIONS, converge)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
