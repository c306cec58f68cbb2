"""Adds, configures or removes one addon in an instance's addons.yaml."""

from __future__ import annotations

import dataclasses

from ...._base.errors import InputError
from ...._base.masked_data import secret_values
from ...._base.options import dns_label, text, typed
from ...._base.task import Json, Task
from ...._base.yaml_text import load_mapping, merged, same
from ...._engine.executor import Flow
from ...._engine.previewing import previewed
from ...._engine.turn import await_turn
from ...._model.record import ADDON
from .. import rollback
from ..delete import InstanceDelete
from ..instance import Instance
from ..options import InstanceOptions
from ..platform import Platform
from ..update import ChangedInstance


@dataclasses.dataclass(frozen=True)
class Options:
    name: str
    state: str
    merge_config: bool
    config: object = None


def converge(task: Task) -> Json:
    options = typed(Options, task.params)
    name = text(options.name, "name")
    dns_label(name.replace("_", "-").lower(), "the addon's name")
    blank = options.config is None or (isinstance(options.config, str) and not options.config.strip())
    config = None if blank else load_mapping(options.config, "config")
    task.secrets |= secret_values(config)

    def work(instance: Instance) -> Flow[Json]:
        if not (app := (yield from await_turn(instance, InstanceDelete))):
            raise instance.missing()
        instance.require_place(app, instance.options.settings)
        change = ChangedInstance(instance, app, {})
        file = instance.layout.addons
        document = change.files.meaning(file)
        present = document.get("addons") or {}
        if not isinstance(present, dict):
            raise InputError(f"addons in {file} of {instance.code} is not a mapping of names to settings")
        addons = _edited(present, name, config, options)
        if file not in change.names and options.state == "absent":
            addons = present = {}
        if not same(addons, present):
            # Without an addon, the chart's own default holds.
            rest = {key: value for key, value in document.items() if key != "addons"}
            change.files.set(file, {**rest, "addons": addons} if addons else rest)
        if addons and file not in change.names:
            change.names.append(file)
        verb = "Remove" if options.state == "absent" else "Apply"
        result = yield from change.run(ADDON, f"{verb} the addon {name} of {instance.code}")
        return {**result, "addons": sorted(addons)}

    platform, asked = Platform(task), InstanceOptions.of({**task.params, "state": "present", "must_exist": True})
    return previewed(task, lambda: rollback.on_failure(platform, asked, work))


def _edited(addons: Json, name: str, config: Json | None, options: Options) -> Json:
    if options.state == "absent":
        return {key: value for key, value in addons.items() if key != name}
    if config is None:
        return {name: {}, **addons}
    merging = options.merge_config and isinstance(addons.get(name), dict)
    return {**addons, name: merged(addons[name], config) if merging else config}
