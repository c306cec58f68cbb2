"""The lab's own promises."""

import socket
import sys

import pytest

from ..driver import ok
from ..lab import processes
from ..lab.lab import running
from .subjects import App


def test_a_failed_start_shows_the_log(tmp_path):
    server = processes.Server(tmp_path, "broken").define([sys.executable, "-c", "exit('no such flag')"], {}, ready=1)
    with pytest.raises(processes.LabError, match=r"(?s)broken did not start.*no such flag"):
        server.start().wait_ready()


@pytest.mark.disruptive
def test_a_second_lab_with_its_own_crds_runs_beside_the_first_and_leaves_nothing(lab, name, monkeypatch):
    monkeypatch.delenv("LAB_CRDS", raising=False)
    with running() as second:
        connection = {
            "argocd_url": second.argocd_url,
            "argocd_token": second.secrets["argocd_token"],
            "argocd_ca_cert": second.ca,
        }
        app = App(second, name)
        app.create(**connection)
        assert app.is_well()
        assert ok("argocd_application_info", name=name)["applications"] == []
        assert app.delete(**connection)["leftovers"] == []
    assert second.secrets["argocd_password"] != lab.secrets["argocd_password"]
    assert not second.folder.exists()
    for port in second.ports.values():
        with socket.socket() as client:
            assert client.connect_ex(("127.0.0.1", port)) != 0
