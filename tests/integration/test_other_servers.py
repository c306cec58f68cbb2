"""Other versions and settings of the servers. A relay gives the answers in which a version differs from the lab's."""

import email.utils
import json
import time

import pytest

from ..driver import converges, fails, ok
from ..support.http_relay import Answer
from .situations import warnings_of
from .subjects import Progress, workload


def gitea_error(status, message=""):
    return Answer(status, json.dumps({"message": message, "url": "swagger"}).encode())


def test_repositories_in_sha_256_format(lab, name):
    lab.gitea.call("POST", "/orgs", {"username": name})
    for repo in ("tower-operations", "files"):
        settings = {"auto_init": True, "default_branch": "main", "private": True, "object_format_name": "sha256"}
        lab.gitea.call("POST", f"/orgs/{name}/repos", {"name": repo, **settings})
    converges("gitea_repo", owner=name, name="files", files={"a": "1"})
    login = {"username": lab.gitea_user, "password": lab.secrets["gitea_token"]}
    ok("argocd_repository", url=f"{lab.gitea_url}/{name}/", prefix=True, **login)
    instance = {"code": name, "gitea_org": name, "chart_repo": lab.chart_repo, "wait_timeout": 200}
    converges("tower_instance", **instance)
    converges("tower_instance", **instance, state="absent")
    record = json.loads(lab.gitea.read(f"{name}/tower-operations", f"{name}.json", ref=f"i/{name}"))
    assert (record["lease"], record["operation"]["status"]) == (None, "succeeded")


@pytest.mark.parametrize("status", [403, 500])
def test_a_lost_race_is_known_by_the_files_and_not_by_the_status(lab, tenant, relay, status):
    tenant.create()
    gitea = relay(lab.gitea_url)

    def race(path, rival):
        rivals = [rival]

        def lose(request):
            if rivals and request.writes and request.path.startswith(f"/api/v1/repos/{path}/contents"):
                rivals.pop()()
                return gitea_error(status)
            return None

        gitea.before = lose

    change = {"merge_values": True, "gitea_url": gitea.url}
    race(f"{lab.org}/tower-operations", lambda: tenant.create(values={"settings": {"a": "rival"}}))
    tenant.create(values={"settings": {"b": "ours"}}, **change)
    assert tenant.settings() == {"a": "rival", "b": "ours"}

    race(tenant.repo_name, lambda: lab.gitea.commit(tenant.repo_name, {"notes": "unrelated"}, "create"))
    tenant.create(values={"settings": {"c": "ours"}}, **change)
    race(tenant.repo_name, lambda: lab.gitea.commit(tenant.repo_name, {"values.yaml": "replicas: 3\n"}))
    tenant.create_fails("conflict", values={"settings": {"d": "ours"}}, **change)
    assert tenant.file() == "replicas: 3\n"


def test_a_webhook_whose_header_is_not_shown_is_unchanged(lab, name, relay):
    hook = {"url": f"http://127.0.0.1:{lab.ports['closed']}/", "authorization_header": "Bearer abcd1234"}
    wanted = {"owner": lab.org, "name": name, "webhooks": [hook]}
    ok("gitea_repo", **wanted)
    hooks = lab.gitea.call("GET", f"/repos/{lab.org}/{name}/hooks")
    del hooks[0]["authorization_header"]
    gitea, hidden = relay(lab.gitea_url), Answer(200, json.dumps(hooks).encode(), {"X-Total-Count": "1"})
    gitea.before = lambda request: hidden if "/hooks?" in request.path else None
    assert not ok("gitea_repo", **wanted, gitea_url=gitea.url)["changed"]
    assert gitea.writes == []


def test_a_proxy_whose_clock_is_ahead_does_not_end_a_live_lease(lab, tenant, relay, later):
    tenant.create()
    tenant.hold()
    progress = Progress()
    deleting = later(tenant.delete, lease_ttl=20, report=progress)
    progress.shows("waiting for 1 object")
    holder = tenant.record()["lease"]["holder"]
    gitea = relay(lab.gitea_url)
    gitea.headers = lambda: {"Date": email.utils.formatdate(time.time() + 300, usegmt=True)}
    tenant.create_fails("timeout", if_deleting="wait", wait_timeout=12, gitea_url=gitea.url)
    assert tenant.record()["lease"]["holder"] == holder
    tenant.release()
    assert deleting.result()["changed"]


def test_the_limits_of_size_are_true_and_clear(lab, tenant, relay):
    tenant.create()
    before = tenant.commits()
    assert "limit is 3,000,000" in tenant.create_fails("invalid_input", values={"unused": "x" * 3_900_000})["msg"]
    large = {"unused": "x" * 2_990_000}
    for server in ("argocd", "gitea"):
        nginx = relay(getattr(lab, f"{server}_url"))
        nginx.before = lambda request: Answer(413) if len(request.body) > 2**20 else None
        refusal = tenant.create_fails(
            "invalid_input", values={"unused": "x" * 1_100_000}, **{f"{server}_url": nginx.url}
        )
        assert "client_max_body_size" in refusal["msg"]
    assert tenant.commits() == before
    tenant.create(values={**large, "settings": {"size": "large"}})
    assert tenant.settings() == {"size": "large"}


def test_the_check_of_a_spec_is_never_off_in_silence(lab, app, relay):
    argocd, outages = relay(lab.argocd_url), [Answer(503)]
    argocd.before = lambda request: outages.pop() if outages and "swagger" in request.path else None
    misspelt = app.present(spec=app.spec(revisionHistoryLimt=1), argocd_url=argocd.url, check=True)
    assert "revisionHistoryLimit" in fails("invalid_input", app.module, **misspelt)["msg"]
    outages += [Answer(503)] * 10
    assert "swagger.json" in warnings_of(ok(app.module, **misspelt))


def test_a_source_hydrator_is_refused(lab, app):
    if lab.argocd_version.startswith("2."):
        pytest.skip("Argo CD has sourceHydrator from 2.14")
    dry = {"repoURL": lab.chart_repo, "path": ".", "targetRevision": "main"}
    spec = app.spec(source=None, sourceHydrator={"drySource": dry, "syncSource": {"targetBranch": "env", "path": "a"}})
    assert app.create_fails("invalid_input", spec=spec)["suggested_options"] == [{"guard": False, "wait": False}]
    assert app.live() is None


def test_the_timestamps_of_argo_cd_3_6_save_no_application(lab, shared_tenant):
    shared_tenant.create()
    stamps = {f"argocd.argoproj.io/{each}-timestamp": "2026-01-01T00:00:00Z" for each in ("hydrate", "refresh")}
    lab.kube.patch("Application", shared_tenant.name, "argocd", {"metadata": {"annotations": stamps}})

    shared_tenant.create(values={"settings": {"a": "b"}})

    assert shared_tenant.host.git("branch", "--format=%(refname:short)").split() == ["main"]


def test_a_cluster_that_refuses_an_impersonated_account_is_not_called_unreachable(lab, app, relay):
    app.create(objects=[workload(app.name)])
    argocd, words = relay(lab.argocd_url), 'deployments.apps "x" is forbidden: User "team" cannot get resource'
    refusal = Answer(403, json.dumps({"error": words, "code": 7}).encode())
    argocd.before = lambda request: refusal if "/resource/actions" in request.path else None
    restart = {"action": "restart", "resources": [{"kind": "Deployment", "name": app.name}]}

    result = fails("forbidden", "argocd_resource_action", name=app.name, **restart, argocd_url=argocd.url)

    assert "destinationServiceAccounts" in result["msg"]


def test_a_context_that_forwards_a_port_gets_no_token(tmp_path, monkeypatch):
    context = {"name": "forwarded", "server": "port-forward", "user": "me"}
    config = {"contexts": [context], "servers": [{"server": "port-forward"}], "users": [{"name": "me"}]}
    (tmp_path / "config").write_text(json.dumps(config))
    monkeypatch.setenv("ARGOCD_CONFIG_DIR", str(tmp_path))

    assert "--port-forward" in fails("invalid_input", "argocd_login", argocd_context="forwarded")["msg"]


def test_a_cluster_may_be_named_by_its_arn(name):
    arn = f"arn:aws:eks:eu-west-1:123456789012:cluster/{name}"

    assert not ok("argocd_cluster", server=arn, state="absent")["changed"]
