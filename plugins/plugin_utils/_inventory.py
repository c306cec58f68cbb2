"""What the inventory plugins share: options, the cache, and groups."""

from __future__ import annotations

import re
from typing import Any, ClassVar

from ansible.errors import AnsibleParserError
from ansible.inventory.helpers import get_group_vars
from ansible.plugins.inventory import BaseInventoryPlugin, Cacheable, Constructable

from ..module_utils._base.adapter import perform
from ..module_utils._base.task import Json, Module, Task
from ..module_utils._model.site import IN_CLUSTER
from ._data import as_plain, as_untemplated


class Hosts(BaseInventoryPlugin, Constructable, Cacheable):
    NAME: ClassVar[str]
    # The group of all its hosts.
    GROUP: ClassVar[str]
    # Returns the variables of each host, as `hosts`.
    SOURCE: ClassVar[Module]
    inventory: Any

    def place(self, variables: Json) -> tuple[str, dict[str, str]] | None:
        """Give the host's name and, by their prefixes, its groups; or None to leave it out."""
        raise NotImplementedError

    def verify_file(self, path: str) -> bool:
        name = self.NAME.rpartition(".")[2]
        return bool(super().verify_file(path)) and path.endswith((f"{name}.yml", f"{name}.yaml"))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        self._read_config_data(path)
        key, caching = self.get_cache_key(path), self.get_option("cache")
        hosts = self._cache.get(key) if caching and cache else None
        if hosts is None:
            hosts = self._fetch()
            if caching:
                self._cache[key] = hosts
        self.inventory.add_group(self.GROUP)
        for variables in hosts:
            if (place := self.place(variables)) and self._may_add(place[0]):
                self._add(*place, variables)

    def _fetch(self) -> list[Json]:
        templar: Any = self.templar
        arguments = {name: as_plain(templar.template(self.get_option(name))) for name in self.SOURCE.options}
        result = perform(self.SOURCE, Task(arguments))
        if result.get("failed"):
            raise AnsibleParserError(f"{result['reason']}: {result['msg']}")
        return list(result["hosts"])

    def _may_add(self, name: str) -> bool:
        """An earlier source may list the name to put it into a group, or because a real server has it."""
        if not (host := self.inventory.hosts.get(name)):
            return True
        known = {**get_group_vars(host.get_groups()), **host.vars}
        if known.get("ansible_connection") == "local":
            return True
        is_server = any(f"ansible_{each}" in known for each in ("connection", "host", "port", "user"))
        outcome = f"{self.NAME} leaves it out" if is_server else "its tasks now run on this machine, and not over SSH"
        self.display.warning(f"Another inventory source has a host {name} too, so {outcome}.")
        return not is_server

    def _add(self, host: str, groups: dict[str, str], variables: Json) -> None:
        self.inventory.add_host(host, self.GROUP)
        for name, value in {"ansible_connection": "local", **variables}.items():
            self.inventory.set_variable(host, name, as_untemplated(value))
        for prefix, word in groups.items():
            if word:
                group = self.inventory.add_group(f"{prefix}_{re.sub('[^a-z0-9]+', '_', word.lower())}")
                self.inventory.add_child(group, host)
        strict = self.get_option("strict")
        self._set_composite_vars(self.get_option("compose"), variables, host, strict)
        self._add_host_to_composed_groups(self.get_option("groups"), variables, host, strict)
        self._add_host_to_keyed_groups(self.get_option("keyed_groups"), variables, host, strict)


def cluster_name(destination: str) -> str:
    return "in-cluster" if destination == IN_CLUSTER else destination.rpartition("://")[2]
