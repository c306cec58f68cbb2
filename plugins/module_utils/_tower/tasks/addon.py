"""Adds, configures or removes one addon in an instance's addons.yaml."""

from __future__ import annotations

from ..._base.errors import InputError
from ..._base.masking import secret_values
from ..._base.options import dns_label, text
from ..._base.task import Json, Task
from ..._base.yaml_text import load_mapping, merged, same
from ..._ledger.record import ADDON
from .. import create_gate as admission
from ..instance import Instance, with_fresh_view
from ..platform import Platform
from ..settings import ADDONS_FILE
from ..update import Rollout


def converge(task: Task) -> Json:
    params = task.params
    name = text(params["name"], "name")
    dns_label(name.replace("_", "-").lower(), "the addon's name")
    blank = params["config"] is None or (isinstance(params["config"], str) and not params["config"].strip())
    config = None if blank else load_mapping(params["config"], "config")
    task.secrets |= secret_values(config)

    def work(instance: Instance) -> Json:
        admission.await_turn(instance)
        if not instance.app:
            raise instance.missing()
        instance.require_ours()
        instance.require_place(instance.app)
        change = Rollout(instance, instance.app)
        document = change.files.meaning(ADDONS_FILE)
        present = document.get("addons") or {}
        if not isinstance(present, dict):
            raise InputError(f"addons in {ADDONS_FILE} of {instance.repository} is not a mapping of names to settings")
        addons = _edited(present, name, config, params)
        if not same(addons, present):
            change.files.set(ADDONS_FILE, {**document, "addons": addons})
        verb = "Remove" if params["state"] == "absent" else "Apply"
        return {**change.run(ADDON, f"{verb} the addon {name} of {instance.code}", {}), "addons": sorted(addons)}

    return with_fresh_view(Platform(task), params, work)


def _edited(addons: Json, name: str, config: Json | None, params: Json) -> Json:
    if params["state"] == "absent":
        return {key: value for key, value in addons.items() if key != name}
    if config is None:
        return {name: {}, **addons}
    merging = params["merge_config"] and isinstance(addons.get(name), dict)
    return {**addons, name: merged(addons[name], config) if merging else config}
