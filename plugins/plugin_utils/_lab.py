"""Starts and stops the lab from a playbook, and works its levers. These run only on the controller."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path
from typing import Callable

from ansible.module_utils.basic import missing_required_lib
from ansible.plugins.action import ActionBase

from ...lab import packages, processes
from ...lab.api import HOLD, KINDS
from ...lab.cluster import Cluster
from ...lab.lab import CLUSTER_PREFIX, Lab, running
from ..module_utils._base.adapter import perform
from ..module_utils._base.errors import InputError, LifecycleError
from ..module_utils._base.options import STATE, dns_label, object_name
from ..module_utils._base.task import Json, Module, Task
from ._data import as_plain


def _link() -> Path:
    """It leads to the lab's folder. Each molecule scenario has its own, but not where `molecule reset` removes it."""
    scenario = os.environ.get("MOLECULE_EPHEMERAL_DIRECTORY")
    return packages.cache() / (f"lab-{hashlib.sha256(os.fsencode(scenario)).hexdigest()[:12]}" if scenario else "lab")


def current() -> Lab:
    found = Lab.find(Path(os.environ.get("LAB_FOLDER") or _link().resolve()))
    if not found:
        where = f" in LAB_FOLDER, {os.environ['LAB_FOLDER']}" if os.environ.get("LAB_FOLDER") else ""
        raise LifecycleError("not_found", f"no lab is running{where}", advice="gitops.lifecycle.lab_start starts one.")
    return found


def _converge_lab(task: Task) -> Json:
    if not os.environ.get("LAB_FOLDER"):
        with packages.locked(_link()):
            return _converge_own_lab(task)
    if task.params["state"] == "present":
        return {"changed": False, **_described(current(), task.params["argocd_version"])}
    task.warn("LAB_FOLDER is set, so the lab is left to whoever has started it. Unset it to stop your own.")
    return {"changed": False}


def _converge_own_lab(task: Task) -> Json:
    link, version = _link(), task.params["argocd_version"]
    if task.params["state"] == "present" and (found := Lab.find(link.resolve())):
        return {"changed": False, **_described(found, version)}
    changed = task.params["state"] == "present" or link.is_symlink()
    if link.is_symlink() and not task.check_mode:
        processes.tear_down(link.resolve())
        link.unlink()
    if task.check_mode or task.params["state"] == "absent":
        return {"changed": changed}
    with running(keep=True, argocd_version=version, upstream_crds=task.params["argocd_crds"]) as lab:
        link.symlink_to(lab.folder)
    return {"changed": True, **_described(lab, version)}


def _described(lab: Lab, version: str | None) -> Json:
    if version and version != lab.argocd_version:
        what = f"the lab that is running has Argo CD {lab.argocd_version}, not {version}"
        raise LifecycleError("conflict", what, advice="Stop it first.")
    return {"folder": str(lab.folder)}


def _converge_finalizer(task: Task) -> Json:
    kube, kind, finalizer = current().kube, task.params["kind"], task.params["finalizer"]
    name, namespace = object_name(task.params["name"], "name"), dns_label(task.params["namespace"], "namespace")
    found, holds = kube.get(kind, name, namespace), task.params["state"] == "present"
    if holds and not found:
        raise LifecycleError("not_found", f"the lab has no {kind} {name}")
    changed = holds != bool(found and finalizer in found["metadata"].get("finalizers", []))
    if changed and not task.check_mode:
        (kube.hold if holds else kube.release)(kind, name, namespace, finalizer)
    return {"changed": changed}


def _converge_cluster(task: Task) -> Json:
    lab, name, state = current(), dns_label(task.params["name"], "name"), task.params["state"]
    if name == "in-cluster":
        raise InputError("in-cluster is the lab's own cluster", advice="Give a new cluster another name.")
    relay = lab.server(CLUSTER_PREFIX + name)
    before = "absent" if not relay.exists() else "running" if relay.running() else "dead"
    if (before, state) == ("absent", "dead"):
        raise LifecycleError("not_found", f"the lab has no cluster {name}", advice="Add it with state: running.")
    if before == state or task.check_mode:
        return {"changed": before != state}
    if before == "absent":
        port = processes.reserved_port()
        lab.launch_python(relay.name, "tcp_relay", [lab.ports["kubernetes"], port], ready=port).wait_ready()
        Cluster(lab, name, port).create_account()
        Cluster(lab, name, port).register()
    elif state == "running":
        relay.start().wait_ready()
    elif state == "dead":
        relay.stop()
    else:
        Cluster(lab, name, int(relay.ready)).unregister()
        Cluster(lab, name, int(relay.ready)).delete_account()
        relay.remove()
    return {"changed": True}


def _module(options: dict[str, Json], converge: Callable[[Task], Json]) -> Module:
    def run(task: Task) -> Json:
        try:
            return converge(task)
        except processes.LabError as error:
            raise LifecycleError("server_error", "the lab has failed", quote=str(error)) from None
        except ModuleNotFoundError:
            raise InputError(missing_required_lib("py-rattler")) from None

    return Module(options, run)


_NAME = {"name": {"type": "str", "required": True}}
MODULES = {
    "lab": _module({**STATE, "argocd_version": {"type": "str"}, "argocd_crds": {"type": "path"}}, _converge_lab),
    "lab_finalizer": _module(
        {
            **STATE,
            **_NAME,
            "kind": {"type": "str", "required": True, "choices": sorted(KINDS)},
            "namespace": {"type": "str", "default": "tenants"},
            "finalizer": {"type": "str", "default": HOLD},
        },
        _converge_finalizer,
    ),
    "lab_cluster": _module(
        {**_NAME, "state": {"type": "str", "choices": ["running", "dead", "absent"], "default": "running"}},
        _converge_cluster,
    ),
}


class ActionModule(ActionBase):
    _supports_check_mode = True
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        task = Task(as_plain(dict(self._task.args)), bool(self._task.check_mode))
        return perform(MODULES[self._task.action.rpartition(".")[2]], task)
