"""Git as people have set it up: their settings hold, their secrets stay theirs, and size costs nothing."""

import base64
import os
import random
import signal
import subprocess
from pathlib import Path

import pytest

from lab.processes import eventually

from ..driver import Job, fails, plugin
from ..support.http_relay import Answer
from .test_shared_repository import GOLD, OVER_SSH, is_push, through


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """Write the user's own settings."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    return (tmp_path / "config").write_text


def test_a_wrong_password_erases_no_stored_one_and_other_headers_are_sent(shared_tenant, relay, settings, tmp_path):
    git, address = through(relay, shared_tenant)
    (store := tmp_path / "store").write_text(stored := git.url.replace("://", "://me:my-own@") + "\n")
    headers = "extraHeader = Authorization: Bearer of-ci\nextraHeader = X-Proxy: pass"
    settings(f"[credential]\nhelper = store --file {store}\n[http]\n{headers}\n")
    shared_tenant.create_fails("unauthorized", **address, git_password="wrong-word")
    assert store.read_text() == stored
    named = {"values_repo": address["values_repo"].replace("://", "://me@")}
    assert shared_tenant.create(**named, check=True)["changed"]
    assert {(each.headers["Authorization"][:5], each.headers["X-Proxy"]) for each in git.requests} == {
        ("Basic", "pass")
    }


@OVER_SSH
def test_the_users_ssh_command_and_signing_key_are_used(shared_tenant, host, settings, tmp_path, monkeypatch):
    monkeypatch.delenv("GIT_SSH_KEY")
    key = host.login["GIT_SSH_KEY"]
    (signers := tmp_path / "signers").write_text(f"me@example.test {Path(f'{key}.pub').read_text()}")
    mine = (
        f"[core]\nsshCommand = ssh -i {key}\n[commit]\ngpgSign\n[gpg]\nformat = ssh\n[user]\nemail = me@example.test\n"
    )
    settings(f"{mine}signingKey = {tmp_path}/missing\n")
    assert "cannot sign" in shared_tenant.create_fails("invalid_input")["msg"]
    settings(f"{mine}signingKey = {key}\n")
    shared_tenant.create(values=GOLD)
    verdict = host.git(
        "-c", f"gpg.ssh.allowedSignersFile={signers}", "-c", "safe.directory=*", "log", "-1", "--format=%G? %ce"
    )
    assert verdict == "G me@example.test\n"


def test_a_killed_job_leaves_neither_its_key_nor_what_it_fetched(shared_tenant, tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    (ssh := tmp_path / "ssh").write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/asked; sleep 5\n')
    ssh.chmod(0o755)
    for variable, value in {"TMPDIR": folder, "GIT_SSH_COMMAND": ssh, "GIT_SSH_KEY": "text of a-made-up-key"}.items():
        monkeypatch.setenv(variable, str(value))
    job = Job(shared_tenant.module, **shared_tenant.present(values_repo="ssh://git@127.0.0.1/a/b.git"))
    asked = eventually(lambda: (tmp_path / "asked").exists() and (tmp_path / "asked").read_text(), "ssh to be run")
    key = Path(asked.partition('IdentityFile="')[2].partition('"')[0])
    assert (key.is_relative_to("/dev/shm"), key.read_text(), bool([*folder.iterdir()])) == (
        True,
        "text of a-made-up-key\n",
        True,
    )
    job.send_signal(signal.SIGKILL)
    assert job.result() is None
    eventually(lambda: not (key.exists() or [*folder.iterdir()]), "both to go")


def test_without_ssh_a_delete_does_not_take_the_repository_for_gone(shared_tenant, monkeypatch):
    monkeypatch.setenv("GIT_SSH_COMMAND", "/nowhere/ssh")
    refusal = shared_tenant.create_fails("invalid_input", values_repo="ssh://git@127.0.0.1/a/b.git")
    assert "program ssh" in refusal["msg"]


def test_an_entry_of_a_fleet_adds_no_host(lab, shared_tenant, relay):
    git, address = through(relay, shared_tenant)
    entry = {"code": shared_tenant.name, **address}
    refusal = fails(
        "forbidden", "tower_fleet", instances=[entry], chart_repo=lab.chart_repo, values_repo=shared_tenant.host.url
    )
    assert ("git_hosts" in refusal["msg"], git.requests) == (True, [])


def test_a_hosts_500_is_tried_again(shared_tenant, relay):
    shared_tenant.create(wait=False)
    git, address = through(relay, shared_tenant)
    faults = [Answer(500)]
    git.before = lambda request: (
        faults.pop() if is_push(request) and b"refs/heads/main" in request.body and faults else None
    )
    shared_tenant.create(values=GOLD, **address, wait=False)
    assert (faults, shared_tenant.file()) == ([], GOLD)


def test_only_the_files_that_are_read_are_fetched(host):
    dice = random.Random(1)
    noise = [base64.b64encode(dice.randbytes(20_000)).decode() for _ in range(25)]
    files = {f"{number}.{'yaml' if number < 5 else 'bin'}": text for number, text in enumerate(noise)}
    host.commit(files)
    task, edit = plugin("module_utils._base.task").Task({}), plugin("module_utils._base.files").Edit
    with task.cleanup:
        remote = plugin("module_utils._git.remote").Remote(
            task, host.url, plugin("module_utils._git.connection").GitOptions.of({})
        )
        head = remote.head("main")
        assert [remote.file(f"{number}.yaml", head).content.decode() for number in range(5)] == noise[:5]
        remote.push(remote.make_commit(head, [edit("0.yaml", None, b"{}")], "Change"), "main", 60)
        listing = ["git", "cat-file", "--batch-all-objects", "--batch-check=%(objectsize)"]
        sizes = subprocess.check_output(listing, env={**os.environ, "GIT_DIR": str(remote._folder / "git")}).split()
    assert len([each for each in sizes if int(each) > 20_000]) == 5
    assert (host.read("0.yaml"), host.read("24.bin")) == ("{}", noise[24])


def test_kubernetes_gets_the_pause_that_it_asks_for(lab, recorded, relay):
    kubernetes, faults, pauses = (
        relay(lab.kubernetes_url),
        [Answer(429, b"Too many requests", {"Retry-After": "7"})],
        [],
    )
    kubernetes.before = lambda request: faults.pop() if faults else None
    clock = plugin("module_utils._base.clock").Clock()
    clock.wait = lambda event, seconds: pauses.append(seconds)
    recorded.create(ledger_kubeconfig=lab.kubeconfig(kubernetes.url), check=True, clock=clock)
    assert pauses == [7]
