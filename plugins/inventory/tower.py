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

import re
from typing import Any

from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin, Cacheable, Constructable

from ..module_utils._base.adapter import perform
from ..module_utils._base.task import Json, Module, Task
from ..module_utils._lifecycle.site import IN_CLUSTER
from ..module_utils._tower.platform import TOWER, Platform
from ..module_utils._tower.tasks.audit import survey
from ..plugin_utils._data import as_plain, as_untemplated


def _hosts(task: Task) -> Json:
    platform = Platform(task)
    shared = {"instance_gitea_org": platform.org, "instance_ledger_repo": platform.ledger_repo}
    chosen = {"instance_ledger": platform.chosen.ledger, "instance_ledger_namespace": platform.chosen.ledger_namespace}
    shared.update({name: value for name, value in chosen.items() if value})
    return {"hosts": [{"instance_code": each["code"], **shared, "instance": each} for each in survey(platform)]}


class InventoryModule(BaseInventoryPlugin, Constructable, Cacheable):
    NAME = "gitops.lifecycle.tower"
    inventory: Any

    def verify_file(self, path: str) -> bool:
        return bool(super().verify_file(path)) and path.endswith(("tower.yml", "tower.yaml"))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        self._read_config_data(path)
        key, caching = self.get_cache_key(path), self.get_option("cache")
        hosts = self._cache.get(key) if caching and cache else None
        if hosts is None:
            hosts = self._fetch()
            if caching:
                self._cache[key] = hosts
        self.inventory.add_group("instances")
        for variables in hosts:
            if variables["instance"]["state"] != "absent" or self.get_option("include_absent"):
                self._add(variables)

    def _fetch(self) -> list[Json]:
        templar: Any = self.templar
        arguments = {name: as_plain(templar.template(self.get_option(name))) for name in TOWER}
        result = perform(Module(TOWER, _hosts), Task(arguments))
        if result.get("failed"):
            raise AnsibleParserError(f"{result['reason']}: {result['msg']}")
        return list(result["hosts"])

    def _add(self, variables: Json) -> None:
        host, instance, strict = variables["instance_code"], variables["instance"], self.get_option("strict")
        self.inventory.add_host(host, "instances")
        for name, value in {"ansible_connection": "local", **variables}.items():
            self.inventory.set_variable(host, name, as_untemplated(value))
        destination = instance["settings"].get("destination", "")
        cluster = "in-cluster" if destination == IN_CLUSTER else destination.rpartition("://")[2]
        for prefix, word in (("cluster", cluster), ("health", instance["health"]), ("state", instance["state"])):
            if word:
                group = self.inventory.add_group(f"{prefix}_{re.sub('[^a-z0-9]+', '_', word.lower())}")
                self.inventory.add_child(group, host)
        self._set_composite_vars(self.get_option("compose"), variables, host, strict)
        self._add_host_to_composed_groups(self.get_option("groups"), variables, host, strict)
        self._add_host_to_keyed_groups(self.get_option("keyed_groups"), variables, host, strict)
