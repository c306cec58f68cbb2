"""What the inventory plugins share: options, the cache, and groups."""

from __future__ import annotations

import re
from typing import Any, ClassVar

from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin, Cacheable, Constructable

from ..module_utils._base.adapter import perform
from ..module_utils._base.task import Json, Module, Task
from ..module_utils._lifecycle.site import IN_CLUSTER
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
            if place := self.place(variables):
                self._add(*place, variables)

    def _fetch(self) -> list[Json]:
        templar: Any = self.templar
        arguments = {name: as_plain(templar.template(self.get_option(name))) for name in self.SOURCE.options}
        result = perform(self.SOURCE, Task(arguments))
        if result.get("failed"):
            raise AnsibleParserError(f"{result['reason']}: {result['msg']}")
        return list(result["hosts"])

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
