"""Values at a path in any git repository, reached by the git protocol alone."""

import json
from pathlib import Path

import pytest

from lab.processes import eventually
from lab.start_gitea import CHARTS

from ..driver import Job, converges, fails, ok, playbook, plugin
from ..support import accounts
from ..support.git_hosts import OnGitea
from ..support.http_relay import LOSE_REPLY, LOSE_REQUEST
from .situations import warnings_of
from .subjects import NEIGHBOURS, SharedTenant

GOLD = "# Agreed with sales.\nsettings:\n    plan: 'gold'   # yearly\n    seats: 5\n"
OVER_SSH = pytest.mark.parametrize("host", ["ssh"], indirect=True)


def through(relay, tenant):
    """Have the job, but not Argo CD, reach the repository through a relay."""
    between = relay(tenant.lab.gitea_url)
    return between, {"values_repo": tenant.host.url.replace(tenant.lab.gitea_url, between.url)}


def is_push(request):
    return request.method == "POST" and request.path.endswith("git-receive-pack")


def set_hook(host, script):
    (hook := host.folder / "hooks/pre-receive").parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\n{script}\n")
    hook.chmod(0o755)


@pytest.mark.parametrize("host", ["http", "ssh"], indirect=True)
@pytest.mark.essential
def test_a_life_without_gitea(shared_tenant, host):
    tenant = shared_tenant
    assert ok("tower_preflight", values_repo=host.url, chart_repo=tenant.lab.chart_repo)["ready"]
    assert converges(tenant.module, **tenant.present(values=GOLD))["repository"] == host.url
    ok(tenant.module, code=tenant.name, values={"settings": {"seats": 6}}, merge_values=True)
    assert tenant.file() == GOLD.replace("5", "6")
    ok("tower_addon", code=tenant.name, name="backup")
    (audited,) = [each for each in ok("tower_instance_info")["instances"] if each["code"] == tenant.name]
    assert (audited["findings"], audited["settings"]["values_path"]) == ([], tenant.path)

    converges(tenant.module, **tenant.absent(repo_on_delete="delete"))
    assert (host.files(), tenant.live()) == (set(NEIGHBOURS), None)
    host.commit({"README.md": "Later.\n"})
    playbook("instance_restore", instance_code=tenant.name)
    assert (tenant.file(), tenant.settings()) == (GOLD.replace("5", "6"), {"plan": "gold", "seats": 6})
    assert tenant.object("ConfigMap", "-addon-backup")
    touched = host.git(
        "log",
        "--format=",
        "--name-only",
        "--invert-grep",
        "--grep=By hand",
        "main",
        f"^{host.git('rev-list', '--max-parents=0', 'main').strip()}",
    )
    assert {Path(each).parent.name for each in touched.split()} == {tenant.name}


@pytest.mark.parametrize("fate", ["archive", "keep"])
def test_a_refused_new_tenant_inherits_nothing_and_the_last_is_still_restored(shared_tenant, fate):
    tenant = shared_tenant
    tenant.create(values=GOLD)
    tenant.delete(repo_on_delete=fate)
    assert tenant.file() == (GOLD if fate == "keep" else None)
    tenant.kube.create(
        "ConfigMap",
        f"{tenant.name}-config",
        "tenants",
        {"annotations": {"argocd.argoproj.io/tracking-id": f"{tenant.name}:/ConfigMap:tenants/{tenant.name}-config"}},
    )
    tenant.create_fails("leftovers_present")
    assert tenant.file() == "{}\n"
    ok(tenant.module, code=tenant.name, reuse_data=True)
    assert (tenant.file(), tenant.settings()["plan"]) == (GOLD, "gold")


def test_a_file_that_is_not_the_tenants_is_left_alone(lab, shared_tenant, host):
    tenant, other = shared_tenant, SharedTenant(lab, f"{shared_tenant.name}-b", host)
    theirs = {"values_path": "tenants/neighbour/values.yaml"}
    assert "adopt" in tenant.create_fails("not_owned", **theirs)["msg"]
    tenant.delete(**theirs, values_repo=host.url)
    tenant.create_fails("invalid_input", values_path="README.md/values.yaml")
    tenant.create_fails("invalid_input", values_path="tenants")
    tenant.create_fails("not_found", values_branch="misspelt")
    fails(
        "invalid_input",
        "tower_fleet",
        instances=[{"code": "a"}, {"code": "b"}],
        values_repo=host.url,
        values_path="x.yaml",
    )
    assert len(host.subjects()) == 1

    tenant.create()
    assert tenant.name in other.create_fails("not_owned", values_path=tenant.path, adopt=True)["msg"]
    tenant.create_fails("conflict", values_path="elsewhere.yaml")
    spec = {**tenant.live()["spec"], "syncPolicy": {}}
    lab.kube.create("Application", other.name, "argocd", spec=spec)
    eventually(lambda: lab.argocd.call("GET", "/applications", name=other.name)["items"], "Argo CD to list it")
    assert f"{other.name} reads it too" in warnings_of(tenant.delete())
    assert tenant.file() == "{}\n"


def test_rivals_commit_before_and_after_the_push(shared_tenant, host, relay):
    tenant = shared_tenant
    tenant.create()
    git, address = through(relay, tenant)
    rivals = iter(range(100))

    def rival(request):
        if is_push(request) and (number := next(rivals)) < 4:
            host.commit({f"tenants/rival-{number}/values.yaml": "{}\n"})

    git.before = git.after = rival
    tenant.create(values=GOLD, **address)
    assert (tenant.settings()["plan"], len([each for each in host.files() if "rival" in each])) == ("gold", 4)

    git.before, git.after = (
        lambda request: None,
        lambda request: is_push(request) and host.commit({"README.md": "Just after.\n"}),
    )
    result = tenant.create(values={"settings": {"plan": "silver"}}, **address)
    assert (tenant.settings(), result["commit"]) == ({"plan": "silver"}, host.git("rev-parse", "main^").strip())

    git.before, git.after = (
        lambda request: is_push(request) and host.commit({tenant.path: "replicas: 2\n"}),
        lambda request: None,
    )
    tenant.create_fails("conflict", values=GOLD, **address)
    assert tenant.file() == "replicas: 2\n"


def test_a_lost_reply_makes_one_commit_and_a_killed_job_is_finished(shared_tenant, host, relay):
    tenant = shared_tenant
    tenant.create()
    git, address = through(relay, tenant)
    faults = [LOSE_REPLY, LOSE_REQUEST]
    git.before = lambda request: faults.pop() if is_push(request) and faults else None
    tenant.create(values=GOLD, **address)
    assert (faults, len(host.subjects()), tenant.settings()["plan"]) == ([], 3, "gold")

    for params in (tenant.absent(**address), tenant.present(reuse_data=True, **address)):
        job = Job(tenant.module, **params)
        git.after = lambda request, job=job: job.kill() if is_push(request) else None
        assert job.result() is None
        tenant.age_lease()
        ok(tenant.module, **{**params, "values_repo": host.url})
        assert tenant.file() == (None if params.get("state") else GOLD)
    assert (len(host.subjects()), tenant.settings()["plan"]) == (5, "gold")


@OVER_SSH
def test_a_fleet_shares_its_commits_and_a_hook_stops_only_what_it_objects_to(lab, shared_tenant, host):
    codes = [f"{shared_tenant.name}-{each}" for each in ("a", "b", "c", "bad")]
    options = {name: value for name, value in shared_tenant.present().items() if name != "code"}
    # A slow hook makes sure that the others are ready by the second push at the latest.
    set_hook(host, "sleep 5")
    ok("tower_fleet", **options, instances=[{"code": code} for code in codes[:3]], wait=False)
    assert len(host.subjects()) - 1 < 3
    assert all(SharedTenant(lab, code, host).file() for code in codes[:3])

    set_hook(
        host, "read old new ref; ! git diff --name-only $old $new | grep -e -bad/ || { echo No bad ones; exit 1; }"
    )
    result = fails("forbidden", "tower_fleet", **options, instances=[{"code": code} for code in codes[2:]], values=GOLD)
    good, bad = result["instances"]
    assert (good.get("failed"), SharedTenant(lab, codes[2], host).settings()["plan"]) == (None, "gold")
    assert "a hook of" in bad["msg"]
    assert "No bad ones" in bad["msg"]


def test_a_protected_branch_and_a_missing_right_have_their_own_messages(lab, shared_tenant, host):
    tenant = shared_tenant
    tenant.create()
    reader = {"git_password": accounts.gitea_user(lab, tenant.name)}
    assert "no repository" in tenant.create_fails("not_found", values=GOLD, **reader)["msg"]
    lab.gitea.call("PUT", f"/repos/{host.full_name}/collaborators/{tenant.name}", {"permission": "read"})
    assert "lacks a right" in tenant.create_fails("forbidden", values=GOLD, **reader)["msg"]
    assert "wrong-word" not in json.dumps(tenant.create_fails("unauthorized", git_password="wrong-word"))

    lab.gitea.call("POST", f"/repos/{host.full_name}/branch_protections", {"rule_name": "main"})
    assert "is protected" in tenant.create_fails("forbidden", values=GOLD)["msg"]
    assert tenant.is_well()
    assert "its files stay" in tenant.delete_fails("forbidden")["msg"]
    lab.gitea.call("DELETE", f"/repos/{host.full_name}/branch_protections/main")
    tenant.delete()
    assert (tenant.live(), host.files()) == (None, set(NEIGHBOURS))


@OVER_SSH
def test_a_key_that_may_only_read_is_found_out_before_anything_is_changed(shared_tenant, host):
    shared_tenant.create()
    allowed = Path(host.login["GIT_SSH_KEY"] + ".pub")
    only_reading = (
        "case $SSH_ORIGINAL_COMMAND in git-upload*) eval $SSH_ORIGINAL_COMMAND;; *) echo read-only key >&2;; esac"
    )
    allowed.write_text(f'command="{only_reading}" {allowed.read_text()}')
    assert "lacks a right" in shared_tenant.create_fails("forbidden", values=GOLD, check=True)["msg"]
    assert "Nothing was deleted" in shared_tenant.delete_fails("forbidden")["msg"]
    assert shared_tenant.is_well()
    shared_tenant.delete(repo_on_delete="keep")


@OVER_SSH
@pytest.mark.essential
def test_the_host_key_is_verified(shared_tenant, host, monkeypatch):
    monkeypatch.setenv("GIT_SSH_COMMAND", "ssh -o StrictHostKeyChecking=no")
    known, key = (Path(host.login[name]).read_text() for name in ("GIT_KNOWN_HOSTS", "GIT_SSH_KEY"))
    another = f"{known.split()[0]} {Path(host.login['GIT_SSH_KEY'] + '.pub').read_text()}"
    for hosts in (another, known.replace("127.0.0.1", "127.0.0.2")):
        assert "host key" in shared_tenant.create_fails("unreachable", git_known_hosts=hosts)["msg"]
    shared_tenant.create_fails("unauthorized", git_ssh_key=str(host.folder.parent / "host"))
    assert shared_tenant.create(git_ssh_key=key, git_known_hosts=known, check=True)["changed"]


def test_the_certificate_is_verified(lab, shared_tenant, host, relay, monkeypatch):
    monkeypatch.setenv("GIT_SSL_NO_VERIFY", "1")
    secure = relay(lab.gitea_url, tls=True)
    address = {"values_repo": host.url.replace(lab.gitea_url, secure.url)}
    assert "git_ca_cert" in shared_tenant.create_fails("unreachable", **address)["msg"]
    assert not secure.requests
    assert shared_tenant.create(**address, git_ca_cert=lab.ca, check=True)["changed"]


def test_an_edited_application_cannot_redirect_the_credentials(lab, shared_tenant, relay):
    shared_tenant.create()
    elsewhere = relay(lab.gitea_url)
    url = f"{elsewhere.url}/other/place.git"
    marks = {"annotations": {"gitops.lifecycle/values-repo": url}}
    lab.kube.patch("Application", shared_tenant.name, "argocd", {"metadata": marks})
    ok(shared_tenant.module, code=shared_tenant.name, values=GOLD)
    assert (elsewhere.requests, shared_tenant.file()) == ([], GOLD)


def test_chart_and_values_in_one_repository_with_the_ledger_in_gitea(lab, tenant):
    chart = CHARTS / "instance"
    files = {f"chart/{path.relative_to(chart)}": path.read_text() for path in chart.rglob("*") if path.is_file()}
    host = OnGitea(lab, tenant.name, files)
    place = {"chart_repo": host.url, "chart_path": "chart", "values_repo": host.url, "values_path": "t/{code}.yaml"}
    converges(tenant.module, **tenant.present(values=GOLD, **place))
    assert (tenant.settings()["plan"], tenant.repo()) == ("gold", None)
    assert host.files() - set(files) == {f"t/{tenant.name}.yaml", f"t/{tenant.name}.addons.yaml"}
    pinned = {"chart_revision": host.git("rev-parse", "main").strip()}
    assert "one revision" in tenant.create_fails("invalid_input", **place, **pinned)["msg"]
    tenant.delete()
    assert host.files() == set(files)
    tenant.create()
    assert tenant.settings() == {}


def test_a_secret_in_clear_is_warned_of_before_the_commit(shared_tenant, host):
    seen = []
    values = {"settings": {"dbPassword": "hunter2-hunter2", "existingSecret": "db", "apiToken": "ENC[AES256,data:x]"}}
    result = shared_tenant.create(values=values, report=lambda line: seen.append((line, len(host.subjects()))))
    assert [commits for line, commits in seen if "settings.dbPassword to git in clear" in line] == [1]
    assert "settings.dbPassword" in warnings_of(result)
    assert "hunter2" not in json.dumps([result, seen])
    assert not warnings_of(shared_tenant.create(values={"replicas": 2}, merge_values=True))


def test_kept_files_that_have_become_a_neighbours_are_not_written(lab, shared_tenant, host):
    old, renamed = shared_tenant, SharedTenant(lab, f"{shared_tenant.name}-b", host)
    old.create(values=GOLD)
    old.delete(repo_on_delete="keep")
    renamed.create(values_path=old.path, adopt=True)
    for options in ({}, {"reuse_data": True}):
        assert renamed.name in old.create_fails("not_owned", **options)["msg"]
    old.delete(repo_on_delete="archive")
    assert old.file() == GOLD


@OVER_SSH
def test_a_re_create_needs_no_commit_but_stops_if_it_cannot_save_the_application(shared_tenant, host):
    tenant = shared_tenant
    old = tenant.create(values=GOLD)["uid"]
    set_hook(host, "exit 1")
    new = tenant.re_create()["uid"]
    assert (new != old, tenant.settings()["plan"]) == (True, "gold")
    assert "not saved" in warnings_of(tenant.create(application={"labels": {"team": "blue"}}))
    assert "cannot be saved" in tenant.delete_fails("forbidden", reuse_data=True, repo_on_delete="keep")["msg"]
    assert tenant.is_well()

    tenant.lab.server(f"sshd-{tenant.name}-values").stop()
    assert tenant.delete_fails("unreachable")["suggested_options"] == [{"repo_on_delete": "keep"}]
    assert "not saved" in warnings_of(tenant.delete(repo_on_delete="keep"))
    assert tenant.live() is None


def test_a_restore_follows_a_renamed_branch_and_refuses_a_lost_history(lab, shared_tenant, host):
    tenant = shared_tenant
    tenant.create(values=GOLD, application={"labels": {"team": "blue"}})
    tenant.delete()
    lab.gitea.call("PATCH", f"/repos/{host.full_name}/branches/main", {"name": "trunk"})
    tenant.create_fails("not_found", reuse_data=True)
    tenant.create(reuse_data=True, values_branch="trunk")
    assert (tenant.settings()["plan"], tenant.live()["metadata"]["labels"]["team"]) == ("gold", "blue")

    tenant.delete()
    lab.gitea.call("DELETE", f"/repos/{host.full_name}")
    lab.gitea.create_repo(host.full_name, NEIGHBOURS)
    assert "are gone" in tenant.create_fails("not_found", reuse_data=True, values_branch="main")["msg"]


def test_another_repository_of_the_same_name_is_not_taken_for_the_tenants(lab, shared_tenant, host, relay):
    shared_tenant.create()
    other = OnGitea(lab, f"{shared_tenant.name}-other", {shared_tenant.path: "{}\n"})
    git, address = through(relay, shared_tenant)
    git.before = lambda request: setattr(request, "path", request.path.replace(host.full_name, other.full_name))
    shared_tenant.delete_fails("conflict", **address)
    assert (shared_tenant.is_well(), other.read(shared_tenant.path)) == (True, "{}\n")


def test_many_earlier_commits_take_few_fetches(shared_tenant, host, relay):
    git, address = through(relay, shared_tenant)
    commits = []
    for number in range(12):
        host.commit({"a.yaml": f"v: {number}\n"})
        commits.append(host.git("rev-parse", "main").strip())
    task, options = plugin("module_utils._base.task").Task({}), plugin("module_utils._git.connection").GitOptions
    with task.cleanup:
        remote = plugin("module_utils._git.remote").Remote(task, address["values_repo"], options.of(address))
        found = [remote.has(each, "main") and remote.file("a.yaml", each).content for each in commits]
        assert found == [f"v: {number}\n".encode() for number in range(12)]
        assert len([each for each in git.requests if "info/refs" in each.path]) < len(commits)
        assert not remote.has("0" * 39 + "1", "main")
