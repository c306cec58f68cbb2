"""Promise 9: nothing is deployed through a sync window unless the task says so."""

import datetime

import pytest

from lab.processes import eventually

from ..driver import converges, fails, ok, playbook
from ..support import accounts
from .situations import close_the_window, own_project, set_windows, warnings_of
from .subjects import Progress, hook

pytestmark = pytest.mark.usefixtures("in_kubernetes")


def daily(kind, hours_from_now):
    """A window of two hours, with its start and its end as a message gives them."""
    start = datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=hours_from_now)
    times = [f"until {each:%Y-%m-%d %H:%M} UTC" for each in (start, start + datetime.timedelta(hours=2))]
    return {"kind": kind, "schedule": f"{start.minute} {start.hour} * * *", "duration": "2h"}, *times


def at_version(app, version, **params):
    return app.present(spec=app.spec([app.config(data={"v": version})], project=app.name), **params)


def deployed_version(app):
    return app.object("ConfigMap", "-config")["data"]["v"]


@pytest.mark.parametrize("manual", [True, False])
def test_each_change_of_an_instance_is_refused_before_any_write(lab, tenant, relay, manual):
    tenant.create(project=own_project(tenant))
    argocd, gitea = relay(lab.argocd_url), relay(lab.gitea_url)
    through = {"argocd_url": argocd.url, "gitea_url": gitea.url}

    def requests_when_unchanged():
        before = len(argocd.requests)
        assert not tenant.create(argocd_url=argocd.url)["changed"]
        return len(argocd.requests) - before

    usual = requests_when_unchanged()
    window, _, end = daily("deny", -1)
    set_windows(tenant, {**window, "manualSync": manual})
    assert requests_when_unchanged() == usual

    change, new = {"values": {"replicas": 2}}, {"code": f"{tenant.name}-b", "project": tenant.name}
    tasks = [
        ("tower_instance", tenant.present(**change)),
        ("tower_instance", tenant.present(**new)),
        ("tower_instance", tenant.present(preflight=True, reuse_data=True)),
        ("tower_addon", {"code": tenant.name, "name": "backup"}),
        ("tower_fleet", {"instances": [{"code": tenant.name, **change}]}),
    ]
    for module, params in tasks:
        for check in (True, False):
            refusal = fails("sync_window", module, **params, **through, check=check)
            assert f"deny window `{window['schedule']}` for 2h" in refusal["msg"]
            assert end in refusal["msg"]
            assert ("if_frozen: override" in refusal["msg"]) == manual
    if not manual:
        assert "no manual sync" in tenant.create_fails("sync_window", **change, **through, if_frozen="override")["msg"]
    assert argocd.writes + gitea.writes == []


def test_an_override_deploys_an_instance_through_a_window_that_admits_it(tenant):
    own_project(tenant)
    close_the_window(tenant, manualSync=True)
    assert "manual sync" in warnings_of(tenant.create(project=tenant.name, if_frozen="override"))
    converges(tenant.module, **tenant.present(values={"settings": {"v": 2}}, if_frozen="override"))
    assert tenant.settings() == {"v": 2}

    tenant.delete()
    variables = {"instance_code": tenant.name}
    assert "instance_if_frozen: override" in playbook("instance_restore", succeeds=False, **variables)
    assert (tenant.live(), tenant.repo()["archived"]) == (None, True)
    playbook("instance_restore", **variables, instance_if_frozen="override")
    assert tenant.settings() == {"v": 2}


@pytest.mark.essential
def test_a_stored_change_is_deployed_by_no_later_task_but_a_deliberate_sync(app):
    own_project(app)
    ok(app.module, **at_version(app, "1"))
    close_the_window(app, manualSync=True)
    assert "Auto-sync deploys" in warnings_of(ok(app.module, **at_version(app, "2", wait=False)))
    assert not ok(app.module, **at_version(app, "2", wait=False))["changed"]
    for check in (False, True):
        assert not fails("sync_window", app.module, **at_version(app, "2"), check=check)["changed"]
    assert deployed_version(app) == "1"
    converges("argocd_sync", name=app.name)
    assert deployed_version(app) == "2"

    close_the_window(app)
    assert not ok("argocd_sync", name=app.name)["changed"]
    for check in (True, False):
        fails("sync_window", "argocd_sync", name=app.name, always=True, check=check)


def test_a_task_waits_for_an_allow_window_with_nothing_written(app, later):
    own_project(app)
    window, opening, _ = daily("allow", 3)
    set_windows(app, window)
    assert f"is not open {opening}" in fails("sync_window", app.module, **at_version(app, "1"))["msg"]
    waiting, progress = at_version(app, "1", if_frozen="wait", stall_timeout=0), Progress()
    assert "would wait" in warnings_of(ok(app.module, **waiting, check=True))
    creating = later(ok, app.module, **{**waiting, "stall_timeout": 60}, report=progress)
    progress.shows(opening)
    assert app.live() is None
    set_windows(app, daily("allow", -1)[0])
    assert creating.result()["changed"]
    assert deployed_version(app) == "1"

    close_the_window(app)
    endless = fails("sync_window", app.module, **at_version(app, "2", if_frozen="wait", stall_timeout=1))
    assert ("end is not known" in endless["msg"], deployed_version(app)) == (True, "1")


def test_an_account_that_may_not_read_the_project_deploys_nothing_either(lab, app):
    own_project(app)
    close_the_window(app, manualSync=True)
    token = accounts.argocd_token(lab, "scoped", f"applications, *, {app.name}/*")
    fails("sync_window", app.module, **at_version(app, "1", argocd_token=token, project=app.name))
    assert app.object("ConfigMap", "-config") is None


@pytest.mark.essential
def test_a_window_that_closes_over_a_running_sync_is_named(app):
    spec = app.spec([app.config(), hook(app.name, "PreSync")], project=own_project(app))
    app.create(spec=spec, wait=False, guard=False)
    eventually(lambda: app.object("Job"), "the hook")
    close_the_window(app)
    app.kube.patch("Application", app.name, "argocd", {"metadata": {"labels": {"poked": "true"}}})
    eventually(lambda: "sync window" in str(app.live()["status"]["operationState"]), "the sync to be held")
    app.create_fails("sync_window", spec=spec)
    stall = app.delete_fails("stalled", stall_timeout=3)
    assert "deny window" in stall["msg"]
    assert stall["suggested_options"] == []


def test_a_change_that_only_prunes_obeys_the_window(app):
    def with_objects(*objects, **params):
        policy = {"automated": {"selfHeal": True, "prune": True}}
        return app.present(spec=app.spec(list(objects), project=app.name, syncPolicy=policy), **params)

    own_project(app)
    ok(app.module, **with_objects(app.config(), app.config("-two")))
    close_the_window(app, manualSync=True)
    ok(app.module, **with_objects(app.config(), wait=False))
    fails("sync_window", app.module, **with_objects(app.config()))
    fails("sync_window", app.module, **with_objects(app.config()), check=True)
    assert app.object("ConfigMap", "-two")
    ok(app.module, **with_objects(app.config(), if_frozen="override"))
    assert app.object("ConfigMap", "-two") is None


def test_a_window_with_alternatives_in_braces_refuses_a_create(tenant):
    own_project(tenant)
    close_the_window(tenant, applications=[f"{{other,{tenant.name}}}"])
    tenant.create_fails("sync_window", project=tenant.name)
    assert (tenant.repo(), tenant.live()) == (None, None)


def test_a_move_in_a_window_is_refused_to_an_account_that_may_not_read_the_project(lab, app):
    app.create(spec=(spec := app.spec(project=own_project(app))))
    close_the_window(app)
    token = accounts.argocd_token(lab, "scoped", f"applications, *, {app.name}/*")
    spec["destination"]["namespace"] = "default"
    app.create_fails("sync_window", spec=spec, preflight=True, argocd_token=token, project=app.name)
