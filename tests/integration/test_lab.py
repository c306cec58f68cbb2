"""The lab's own promises."""

import contextlib
import re
import shutil
import socket
import sys
from pathlib import Path

import pytest

from lab import processes
from lab.api import HOLD
from lab.lab import Lab

from ..driver import command, plugin


def lever(module, options, check=False):
    task = plugin("module_utils._base.task").Task(options, check)
    return plugin("module_utils._base.adapter").perform(plugin("plugin_utils._lab").MODULES[module], task)


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_a_failed_start_shows_the_log(tmp_path):
    server = processes.Server(tmp_path, "broken").define([sys.executable, "-c", "exit('no such flag')"], {}, ready=1)
    with pytest.raises(processes.LabError, match=r"(?s)broken did not start.*no such flag"):
        server.start().wait_ready()


def test_a_port_is_kept_from_other_labs_while_its_server_is_not_up():
    port = processes.reserved_port()

    def is_free():
        with socket.socket() as other, contextlib.suppress(OSError):
            other.bind(("127.0.0.1", port))
            return True
        return False

    assert (is_free(), listens(port)) == (False, False)
    socket.create_server(("127.0.0.1", port)).close()
    assert not is_free()


def test_the_levers_predict_change_once_and_undo(lab, app):
    app.create()
    hold = {"kind": "ConfigMap", "name": f"{app.name}-config"}
    steps = [
        *(("lab_finalizer", {**hold, "state": state}) for state in ("present", "absent")),
        *(("lab_cluster", {"name": app.name, "state": state}) for state in ("running", "dead", "running", "absent")),
    ]
    seen = []
    for module, options in steps:
        assert [lever(module, options, check)["changed"] for check in (True, False, False)] == [True, True, False]
        found = [each["server"] for each in lab.argocd.call("GET", "/clusters")["items"] if each["name"] == app.name]
        ports = [int(each.rpartition(":")[2]) for each in found]
        seen.append((app.object("ConfigMap", "-config")["metadata"].get("finalizers"), [*map(listens, ports)]))
    assert seen == [([HOLD], []), (None, []), (None, [True]), (None, [False]), (None, [True]), (None, [])]
    assert lever("lab_finalizer", {**hold, "name": "missing"})["reason"] == "not_found"
    assert lever("lab_cluster", {"name": app.name, "state": "dead"})["reason"] == "not_found"
    assert lever("lab_cluster", {"name": "in-cluster"})["reason"] == "invalid_input"
    assert lever("lab", {"argocd_version": "0.1"})["reason"] == "conflict"
    assert (lever("lab", {"state": "absent"})["changed"], listens(lab.ports["argocd"])) == (False, True)


def test_a_stop_deletes_only_a_lab(tmp_path, monkeypatch):
    (precious := tmp_path / "precious").mkdir()
    (tmp_path / "lab").symlink_to(precious)
    monkeypatch.delenv("LAB_FOLDER")
    monkeypatch.setenv("LAB_CACHE", str(tmp_path))
    assert "is not a lab" in lever("lab", {"state": "absent"})["msg"]
    assert precious.exists()


@pytest.mark.disruptive
def test_the_example_runs_from_the_tarball_beside_this_lab_and_leaves_nothing(lab, tmp_path, monkeypatch):
    """It has the lab's own CRDs."""
    for variable in (*lab.environment(), "LAB_CRDS"):
        monkeypatch.delenv(variable, raising=False)
    command("ansible-galaxy", "collection", "build", "--output-path", tmp_path)
    env = {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path), "ANSIBLE_HOME": str(tmp_path / "home"), "PYTHONPATH": ""}
    command("ansible-galaxy", "collection", "install", *tmp_path.glob("*.tar.gz"), env=env, cwd=tmp_path)
    example = shutil.copytree(tmp_path / "ansible_collections/gitops/lifecycle/lab/example", tmp_path / "my-tests")
    try:
        started = command("molecule", "create", env=env, cwd=example)
        (variables,) = set(re.findall(r"/[^\s\"']+/lab\.env", started))
        second = Lab.attach(Path(variables).parent)
        assert command("sh", "-c", '. "$0"; echo "$ARGOCD_SERVER"', variables).strip() == second.argocd_url
        for step in ("converge", "idempotence", "verify"):
            command("molecule", step, env=env, cwd=example)
        assert second.kube.get("Application", "shop", "argocd") is None
        assert second.kube.get("PersistentVolumeClaim", "shop-data", "tenants")
        command("molecule", "reset", env=env, cwd=example)
    finally:
        command("molecule", "destroy", env=env, cwd=example)
    assert second.secrets["argocd_password"] != lab.secrets["argocd_password"]
    assert (second.folder.exists(), [*filter(listens, second.ports.values())]) == (False, [])
