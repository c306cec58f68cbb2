"""Tokens, certificates, GPG keys, and the CLI's login."""

import base64
import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from lab.processes import eventually

from ..driver import command, converges, fails, ok
from ..support import keys
from ..support.http_relay import LOSE_REPLY, Answer


@pytest.fixture(params=["account", "project"])
def holder(request, name):
    """A module, and the options that name one token."""
    if request.param == "account":
        return "argocd_account_token", {"account": "ci", "name": name}
    ok("argocd_project", name=name, spec={"roles": [{"name": "deployer"}]})
    return "argocd_project_token", {"project": name, "role": "deployer", "name": name}


def works(lab, token):
    headers = {"Authorization": f"Bearer {token}"}
    return lab.argocd.call("GET", "/applications", headers=headers, allow=[401], name="none") is not None


def stored(lab, name):
    found = lab.argocd.call("GET", "/account/ci").get("tokens", [])
    project = lab.kube.get("AppProject", name, "argocd")
    found += project["spec"]["roles"][0].get("jwtTokens", []) if project else []
    return {each["id"] for each in found if each["id"].startswith(name)}


@pytest.mark.essential
def test_a_token_is_issued_once_rotated_and_revoked(lab, name, holder):
    module, options = holder
    other = ok(module, **{**options, "name": f"{name}-other"})
    first = converges(module, **options, expires_in=3600)
    eventually(lambda: works(lab, first["token"]), "the token to work")
    assert "token" not in ok(module, **options, expires_in=3600, renew_before=60)
    second = ok(module, **options, expires_in=3600, rotate=True)
    eventually(lambda: works(lab, second["token"]) and not works(lab, first["token"]), "the rotation")
    assert converges(module, **options)["expires_at"] is None
    converges(module, **options, state="absent")
    assert stored(lab, name) == {other["id"]}


def test_a_revoked_role_token_that_argo_cd_still_accepts_is_named(lab, name):
    ok("argocd_project", name=name, spec={"roles": [{"name": "deployer"}]})
    options = {"project": name, "role": "deployer", "name": name}
    issued = ok("argocd_project_token", **options)
    (role,) = lab.kube.get("AppProject", name, "argocd")["spec"]["roles"]
    role["jwtTokens"].append({**role["jwtTokens"][0], "id": "twin"})
    patch = {"spec": {"roles": [role]}, "status": {"jwtTokensByRole": {"deployer": {"items": role["jwtTokens"]}}}}
    lab.kube.patch("AppProject", name, "argocd", patch)
    failure = fails("conflict", "argocd_project_token", **options, state="absent")
    assert (failure["changed"], "until twin is revoked too" in failure["msg"]) == (True, True)
    eventually(lambda: works(lab, issued["token"]), "Argo CD to accept it")


def test_a_token_that_nobody_got_does_not_stay(lab, name, holder, relay):
    module, options = holder
    lossy, faults = relay(lab.argocd_url), [LOSE_REPLY]
    lossy.before = lambda request: faults.pop() if faults and request.method == "POST" else None
    issued = ok(module, **options, argocd_url=lossy.url)
    assert stored(lab, name) == {issued["id"]}
    eventually(lambda: works(lab, issued["token"]), "the token to work")


def test_a_job_rotates_its_own_token_and_a_play_never_shows_it(lab, name, play):
    old = ok("argocd_account_token", account="ci", name=name)["token"]
    tasks = f"- gitops.lifecycle.argocd_account_token: {{account: ci, name: {name}, rotate: true}}"
    output = command("ansible-playbook", "-vv", play(tasks), env={"ARGOCD_AUTH_TOKEN": old})
    assert ("eyJ" in output, "changed=1" in output, len(stored(lab, name)), works(lab, old)) == (False, True, 1, False)
    fails("not_found", "argocd_account_token", account=name, name=name)
    fails("invalid_input", "argocd_account_token", account="admin", name=name)
    fails("invalid_input", "argocd_account_token", account="ci", name=name, expires_in=31_536_000_000)
    predicted = ok("argocd_project_token", project=name, role="made-by-an-earlier-task", name=name, check=True)
    assert (predicted["changed"], "has no role" in str(predicted["warnings"])) == (True, True)


@pytest.mark.essential
def test_certificates_and_host_keys(lab, name, tmp_path):
    """They share one test, since Argo CD rewrites a whole ConfigMap for each."""
    module, host = "argocd_repository_certificate", f"{name}.example"

    def data(kind):
        return lab.kube.get("ConfigMap", f"argocd-{kind}-cm", "argocd").get("data", {})

    ca, leaf = (Path(lab.folder, each).read_text() for each in ("ca.crt", "tls.crt"))
    converges(module, host=host, type="https", data=ca)
    assert not ok(module, host=host, type="https", data="\ufeffOur CA\r\n" + ca.replace("\n", "\r\n"))["changed"]
    converges(module, host=host, type="https", data=leaf + ca)
    assert data("tls-certs")[host] == leaf + ca

    port, first, second, other = f"[{host}]:2222", keys.ssh_key(lab), keys.ssh_key(lab), keys.ssh_key(lab, "ecdsa")
    converges(module, host=host, type="ssh", data=first)
    converges(module, host=port, type="ssh", data=f"# {host}:2222 SSH-2.0\n{port} {first}\n{port} {other}\n")
    converges(module, host=port, type="ssh", data=second)
    assert not ok(module, host=port, type="ssh", data=first, state="absent")["changed"]
    converges(module, host=port, type="ssh", data=other, state="absent")
    known = {line for line in data("ssh-known-hosts")["ssh_known_hosts"].splitlines() if name in line}
    assert known == {f"{host} {first}", f"{port} {second}"}
    converges(module, host=port, type="ssh", state="absent")
    converges(module, host=host, type="https", state="absent")
    assert (host in data("tls-certs"), first in data("ssh-known-hosts")["ssh_known_hosts"]) == (False, True)

    listed, hashed = f"listed.{host}", f"hashed.{host}"
    (file := tmp_path / "known_hosts").write_text(f"{hashed} {first}\n")
    lab.run(["ssh-keygen", "-H", "-f", file])
    lines = f"{listed},10.0.0.1 {first}\n{file.read_text()}"

    def append():
        """Other tests keep their keys in this ConfigMap too."""
        where = ("ConfigMap", "argocd-ssh-known-hosts-cm", "argocd")
        found = lab.kube.get(*where)
        version, text = found["metadata"]["resourceVersion"], found["data"]["ssh_known_hosts"] + lines
        patch = {"metadata": {"resourceVersion": version}, "data": {"ssh_known_hosts": text}}
        return lab.kube.patch(*where, patch, allow=[409])

    eventually(append, "the lines to be stored")
    eventually(lambda: "|1|" in str(lab.argocd.call("GET", "/certificates")), "Argo CD to read them")
    for each in (listed, hashed):
        assert not ok(module, host=each, type="ssh", data=first)["changed"]
        fails("conflict", module, host=each, type="ssh", data=second)
        fails("conflict", module, host=each, type="ssh", state="absent")
    own = [line for line in data("ssh-known-hosts")["ssh_known_hosts"].splitlines() if name in line or first in line]
    assert sorted(own) == sorted([f"{host} {first}", *lines.splitlines()])

    private = Path(lab.folder, "tls.key").read_text()
    for wrong in (
        {"host": "*", "state": "absent"},
        {"data": lab.ca},
        {"data": ca + private},
        {"data": ca[:200] + ca[300:]},
    ):
        assert private[40:80] not in str(fails("invalid_input", module, **{"host": host, "type": "https", **wrong}))
    for wrong in (f"elsewhere.example {first}", first[:20], f"{first}\n{second}", "# nothing"):
        fails("invalid_input", module, host=host, type="ssh", data=wrong)


def test_a_gpg_key_is_added_renewed_and_kept_while_a_project_needs_it(lab, name, relay):
    module = "argocd_gpg_key"
    with keys.keyring(lab) as gpg:
        key = keys.gpg_key(gpg, f"{name}@lab.example")
        added = converges(module, public_key=key)
        assert not ok(module, public_key=key.replace("\n", "\r\n"))["changed"]
        gpg("--quick-set-expire", added["fingerprint"], "3y")
        converges(module, public_key=(unrevoked := gpg("--armor", "--export")))
        converges(module, public_key=(renewed := keys.revoked(gpg, added["fingerprint"])))
        assert "revoked" in fails("conflict", module, public_key=unrevoked)["msg"]
        keys.gpg_key(gpg, "second@lab.example")
        for wrong in (gpg("--armor", "--export"), gpg("--armor", "--export-secret-keys"), "no key"):
            fails("invalid_input", module, public_key=wrong)
    assert lab.kube.get("ConfigMap", "argocd-gpg-keys-cm", "argocd")["data"][added["key_id"]].strip() == renewed.strip()
    ok("argocd_project", name=name, spec={"signatureKeys": [{"keyID": added["key_id"]}]})
    assert name in fails("protected", module, key_id=added["key_id"], state="absent")["msg"]
    ok("argocd_project", name=name, spec={"description": "Unsigned"})
    spec = {"sourceIntegrity": {"git": {"policies": [{"gpg": {"keys": [added["key_id"]]}}]}}}
    newer, projects = relay(lab.argocd_url), json.dumps({"items": [{"metadata": {"name": name}, "spec": spec}]})
    newer.before = lambda request: Answer(200, projects.encode()) if "/projects" in request.path else None
    assert name in fails("protected", module, key_id=added["key_id"], state="absent", argocd_url=newer.url)["msg"]
    converges(module, key_id=added["fingerprint"].lower(), state="absent")
    assert added["key_id"] not in lab.kube.get("ConfigMap", "argocd-gpg-keys-cm", "argocd").get("data", {})


def test_the_login_of_the_real_cli_is_used(lab, tmp_path, monkeypatch):
    for variable in ("ARGOCD_CONFIG_DIR", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "argocd login" in fails("invalid_input", "argocd_login", argocd_context="current")["msg"]
    login = [f"{lab.programs[0]}/argocd", "login", f"127.0.0.1:{lab.ports['argocd']}", "--insecure", "--name", "prod"]
    login += ["--username", "nobody", "--password", lab.secrets["argocd_password"]]
    subprocess.run(login, env={"HOME": str(tmp_path), "PATH": os.defpath}, check=True, capture_output=True)
    monkeypatch.setenv("ARGOCD_SERVER", f"127.0.0.1:{lab.ports['closed']}")
    assert [ok("argocd_login", argocd_context=each)["username"] for each in ("current", "prod")] == ["nobody"] * 2
    assert "nearest is prod" in fails("invalid_input", "argocd_login", argocd_context="prd")["msg"]
    fails("invalid_input", "argocd_login", argocd_context="prod", argocd_url=lab.argocd_url)


def test_a_context_has_its_path_and_certificates_and_gets_no_other_password(lab, tmp_path, monkeypatch, relay):
    proxy = relay(lab.argocd_url, prefix="/argo", client_certificates=True)
    files = {"certificate-authority": "ca.crt", "client-certificate": "tls.crt", "client-certificate-key": "tls.key"}
    server = {f"{key}-data": base64.b64encode((lab.folder / file).read_bytes()).decode() for key, file in files.items()}
    server.update({"server": f"127.0.0.1:{proxy.server_port}", "grpc-web-root-path": "argo"})
    monkeypatch.setenv("ARGOCD_CONFIG_DIR", str(tmp_path))
    for variable, value in {"CA_CERT": "", "AUTH_USERNAME": "admin", "AUTH_PASSWORD": "for-another-server"}.items():
        monkeypatch.setenv(f"ARGOCD_{variable}", value)

    def log_in(token):
        context = {"name": "sso", "server": server["server"], "user": "me"}
        config = {"contexts": [context], "servers": [server], "users": [{"name": "me", "auth-token": token}]}
        (tmp_path / "config").write_text(yaml.safe_dump(config))

    log_in(lab.secrets["argocd_token"])
    assert ok("argocd_login", argocd_context="sso")["username"] == "admin"
    log_in("has.run.out")
    assert "argocd relogin" in fails("unauthorized", "argocd_application_info", argocd_context="sso")["msg"]
    assert not [each for each in proxy.requests if b"for-another-server" in each.body]
