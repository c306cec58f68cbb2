# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: tower
short_description: Tenant instances as hosts
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Makes each instance a host on the local connection, so that C(serial), C(--limit) and AWX's job slicing spread the
    work.
  - The groups are C(instances), C(cluster_<destination>), C(health_<health>) and C(state_<state>).
  - A host has C(instance_code), C(instance_gitea_org) and the ledger's name and place, which the roles read, and
    C(instance), its entry in the audit of M(gitops.lifecycle.tower_instance_info).
  - The source file's name must end in C(tower.yml) or C(tower.yaml).
extends_documentation_fragment:
  - ansible.builtin.constructed
  - ansible.builtin.inventory_cache
  - gitops.lifecycle._argocd
  - gitops.lifecycle._gitea
  - gitops.lifecycle._tower
  - gitops.lifecycle._git
  - gitops.lifecycle._ledger
options:
  plugin:
    description: Marks the file as this plugin's.
    type: str
    required: true
    choices: [gitops.lifecycle.tower]
  include_absent:
    description: Also make hosts of deleted instances.
    type: bool
    default: false
"""

EXAMPLES = r"""
plugin: gitops.lifecycle.tower
gitea_org: tower
groups:
  needs_attention: instance.findings | length > 0
keyed_groups:
  - {prefix: project, key: instance.settings.project}
"""

from ..module_utils._base.task import Json, Module, Task
from ..module_utils._kinds.instance.platform import TOWER, Platform
from ..module_utils._kinds.instance.tasks.audit import survey
from ..plugin_utils._inventory import Hosts, cluster_name


def _hosts(task: Task) -> Json:
    platform = Platform(task)
    shared = {"instance_gitea_org": platform.org, "instance_ledger_repo": platform.ledger_repo}
    chosen = {"instance_ledger": platform.chosen.ledger, "instance_ledger_namespace": platform.chosen.ledger_namespace}
    shared.update({name: value for name, value in chosen.items() if value})
    return {"hosts": [{"instance_code": each["code"], **shared, "instance": each} for each in survey(platform)]}


class InventoryModule(Hosts):
    NAME = "gitops.lifecycle.tower"
    GROUP = "instances"
    SOURCE = Module(TOWER, _hosts)

    def place(self, variables: Json) -> tuple[str, dict[str, str]] | None:
        instance = variables["instance"]
        if instance["state"] == "absent" and not self.get_option("include_absent"):
            return None
        cluster = cluster_name(instance["settings"].get("destination", ""))
        return instance["code"], {"cluster": cluster, "health": instance["health"], "state": instance["state"]}
