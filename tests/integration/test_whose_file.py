"""Which file is a tenant's, in the layouts that people have, and what of an Application may go to git."""

import json

import pytest

from ..driver import converges, fails, ok
from ..soak.product import of_commit
from ..support.git_hosts import OnGitea, commit_text
from .situations import is_at_least, publish_chart, warnings_of
from .subjects import LEDGER_NAMESPACE, App, Tenant
from .test_adoption import chart, reading, theirs
from .test_review import merge

pytestmark = pytest.mark.usefixtures("in_kubernetes")
TEMPLATE = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}-config }
data: {SETTINGS: {{ toJson .Values.settings | quote }}, ALL: {{ toJson .Values | quote }} }
"""
CHART = {"chart/Chart.yaml": "{apiVersion: v2, name: r, version: 1.0.0}", "chart/templates/c.yaml": TEMPLATE}
OLD, NEW = "settings: {colour: red, debug: true}\n", {"settings": {"colour": "blue"}}


@pytest.mark.parametrize(
    ("entries", "path", "is_named"),
    [
        (["../tenants/x.yaml"], "tenants/x.yaml", True),
        (["/tenants/${ARGOCD_APP_NAME}/values.yaml"], "tenants/{code}/values.yaml", False),
        ([], "chart/values.yaml", True),
    ],
)
def test_a_single_source_is_adopted_in_place(lab, tenant, entries, path, is_named):
    host = OnGitea(lab, "x" + tenant.name, {**CHART, (path := path.replace("{code}", tenant.name)): OLD})
    source = {"repoURL": host.url, "targetRevision": "main", "path": "chart", "helm": {"valueFiles": entries}}
    theirs(tenant, source=source)
    converges(tenant.module, code=tenant.name, adopt=True, **({"values_path": path} if is_named else {}))
    ok(tenant.module, code=tenant.name, values=NEW)
    assert (tenant.settings(), host.read(path)) == (NEW["settings"], "settings: {colour: blue}\n")
    tenant.delete()
    assert host.files() == set(CHART)
    ok(tenant.module, code=tenant.name, reuse_data=True)
    assert tenant.settings() == NEW["settings"]
    assert [each.get("helm", {}).get("valueFiles", []) for each in tenant.live()["spec"]["sources"]] == [entries]


def test_a_pattern_finds_the_tenants_file_and_what_overrides_it(lab, tenant):
    if not is_at_least(tenant.lab, 3, 4):
        pytest.skip("Argo CD takes patterns in valueFiles from 3.4")
    host = OnGitea(lab, tenant.name, {"t/a.yaml": OLD, "t/b.yaml": "settings: {debug: false}\n"})
    theirs(tenant, sources=reading(tenant, host, "t/*.yaml"))
    ok(tenant.module, code=tenant.name, adopt=True, values_path="t/a.yaml")
    change = {"code": tenant.name, "merge_values": True}
    assert "t/b.yaml" in fails("conflict", tenant.module, **change, values={"settings": {"debug": "x"}})["msg"]
    ok(tenant.module, **change, values=NEW)
    assert tenant.settings() == {"colour": "blue", "debug": False}


def test_a_common_file_is_not_its_first_readers(lab, tenant):
    host = OnGitea(lab, f"cfg-{tenant.name}", {"common/production.yaml": OLD})
    sources = reading(tenant, host, "common/production.yaml")
    theirs(tenant, sources=sources)
    assert "values_path" in fails("conflict", tenant.module, code=tenant.name, adopt=True)["msg"]
    sources[0]["helm"]["valuesObject"] = {"replicas": 1}
    theirs(tenant, sources=sources)
    ok(tenant.module, code=tenant.name, adopt=True, values=NEW)
    assert tenant.settings() == {"colour": "blue", "debug": True}
    tenant.delete()
    assert (host.read("common/production.yaml"), len(host.subjects())) == (OLD, 1)


def test_a_chart_that_knows_nothing_of_addons_gets_none(tenant):
    url = publish_chart(tenant, [TEMPLATE], {"values.yaml": "addons: [base]"})
    tenant.create(chart_repo=url)
    assert json.loads(tenant.object("ConfigMap", "-config")["data"]["ALL"]) == {"addons": ["base"]}


def test_a_secret_of_an_application_never_reaches_git(lab, tenant):
    host = OnGitea(lab, tenant.name, {f"{tenant.name}.yaml": OLD})
    sources, parameters = (
        reading(tenant, host, f"{tenant.name}.yaml"),
        [{"name": "settings.password", "value": "Never-In-Git"}],
    )
    sources[0]["helm"]["parameters"] = parameters
    sources[0]["repoURL"] = lab.chart_repo.replace("://", f"://{lab.gitea_user}:{lab.secrets['gitea_token']}@")
    lab.kube.create("Application", tenant.name, "argocd", spec=App(lab, tenant.name).spec(source=None, sources=sources))
    ok("argocd_sync", name=tenant.name)
    assert "settings.password" in warnings_of(ok(tenant.module, code=tenant.name, adopt=True))
    again = {"code": tenant.name, "reuse_data": True}
    assert "settings.password" in fails("conflict", tenant.module, **again, preflight=True)["msg"]
    tenant.delete()
    assert "settings.password" in fails("conflict", tenant.module, **again)["msg"]
    ok(tenant.module, **again, application={"spec": {"source": {"helm": {"parameters": parameters}}}})
    assert tenant.settings()["password"] == "Never-In-Git"
    history = host.git("log", "--all", "--patch")
    assert ("settings.password" in history, "Never-In-Git" in history, lab.secrets["gitea_token"] in history) == (
        True,
        False,
        False,
    )


def test_an_inline_secret_moves_to_git_only_if_the_task_gives_it(tenant):
    values = {"settings": {"extraEnv": "- name: DB_PASSWORD\n  value: Kept-Inline\n"}}
    theirs(tenant, source=chart(tenant, valuesObject=values))
    refusal = fails("conflict", tenant.module, code=tenant.name, adopt=True)
    assert ("settings.extraEnv" in refusal["msg"], "Kept-Inline" in str(refusal), tenant.repo()) == (True, False, None)
    ok(tenant.module, code=tenant.name, adopt=True, values=values)


@pytest.mark.parametrize("is_merged", [True, False])
def test_previous_tells_a_merged_review_from_a_hotfix(lab, tenant, is_merged):
    tenant.create(values=OLD)
    branch = tenant.create_fails("awaiting_approval", values=NEW, review=True)["review"]["branch"]
    if is_merged:
        merge(tenant)
    else:
        ok("gitea_repo", owner=tenant.org, name=f"tenant-{tenant.name}", files={"values.yaml": "hotfix: true\n"})
    lab.gitea.call("DELETE", f"/repos/{tenant.repo_name}/branches/{branch}", allow=[404])
    tenant.create(protected=True)
    if is_merged:
        ok(tenant.module, code=tenant.name, rollback_to="previous")
    else:
        fails("conflict", tenant.module, code=tenant.name, rollback_to="previous")
    assert tenant.file() == (OLD if is_merged else "hotfix: true\n")


def test_a_common_file_that_an_earlier_version_has_adopted_is_neither_changed_nor_removed(lab, tenant):
    host = OnGitea(lab, f"cfg-{tenant.name}", {"common/production.yaml": OLD})
    theirs(tenant, sources=reading(tenant, host, "common/production.yaml"))
    with of_commit("4b82f82") as product:
        assert product.job(tenant.module, code=tenant.name, adopt=True, ledger_namespace=LEDGER_NAMESPACE).result()[
            "changed"
        ]

    refusal = fails("not_owned", tenant.module, code=tenant.name, values=NEW)
    assert refusal["suggested_options"] == [{"values_path": "common/production.yaml"}]
    assert "common/production.yaml" in warnings_of(tenant.delete())
    assert host.read("common/production.yaml") == OLD


def test_a_file_that_only_lies_beside_the_tenants_or_its_chart_is_not_its_own(lab, tenant):
    chart = {path.replace("chart/", f"{tenant.name}/"): text for path, text in CHART.items()}
    files = {**chart, f"{tenant.name}/common.yaml": OLD, "prod/addons.yaml": OLD, "prod/values.yaml": OLD}
    host = OnGitea(lab, f"cfg-{tenant.name}", files)
    helm = {"valueFiles": ["common.yaml", "/prod/addons.yaml", "/prod/values.yaml"]}
    theirs(tenant, source={"repoURL": host.url, "targetRevision": "main", "path": tenant.name, "helm": helm})

    fails("conflict", tenant.module, code=tenant.name, adopt=True)
    ok(tenant.module, code=tenant.name, adopt=True, values_path="prod/values.yaml")
    tenant.delete()

    assert host.files() == files.keys() - {"prod/values.yaml"}


def test_a_file_that_a_neighbour_reads_through_a_link_stays(lab, shared_tenant):
    tenant, host = shared_tenant, shared_tenant.host
    tenant.create()
    link = commit_text({"standby/values.yaml": f"../{tenant.path}"}, parent=host.git("rev-parse", "main"))
    host.git("fast-import", "--quiet", text=link.replace("M 644", "M 120000"))
    theirs(Tenant(lab, f"{tenant.name}-standby"), sources=reading(tenant, host, "standby/values.yaml"))

    assert f"{tenant.name}-standby" in warnings_of(tenant.delete())
    assert tenant.file() is not None


def test_a_path_that_differs_only_in_case_is_another_file(shared_tenant, monkeypatch):
    tenant, other = shared_tenant, {f"tenants/{shared_tenant.name.upper()}/values.yaml": OLD}
    tenant.host.commit(other)
    for name, value in {"COUNT": "1", "KEY_0": "core.ignoreCase", "VALUE_0": "true"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)

    tenant.create(values=NEW)

    assert {path: tenant.host.read(path) for path in other} == other
