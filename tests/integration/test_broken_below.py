"""While an Application does not render, Argo CD tells little of it. Its volume is at stake all the same."""

import pytest

from ..driver import fails
from ..support.git_hosts import OnGitea
from .habitual import in_kubernetes_only
from .monorepo import CHART, PRUNING, Monorepo, as_file, changed_by_hand
from .situations import CLAIM, await_error, await_outage, claim_manifest
from .subjects import NAMESPACE, manifest

pytestmark = in_kubernetes_only
FRAGILE = {
    "Chart.yaml": CHART["Chart.yaml"],
    "values.yaml": "{colour: red, claim: true}\n",
    "templates/claim.yaml": "{{ if .Values.claim }}" + CHART["templates/claim.yaml"] + "{{ end }}",
    "templates/config.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }} }\n"
    'data: {colour: {{ required "a colour" .Values.colour }} }\n',
}
BROKEN, WITHOUT_CLAIM = "claim: true\n", "{colour: red, claim: false}\n"


def test_a_commit_that_repairs_it_takes_a_volume_only_when_asked(lab, name):
    repo = Monorepo(lab, name, "parent", {"b": FRAGILE})
    repo.by_hand({"tenants/b/values.yaml": BROKEN})
    await_error(repo.app("b"))

    assert CLAIM in repo.refuses("protected", files={"tenants/b/values.yaml": WITHOUT_CLAIM})["msg"]

    repo.commit(files={"tenants/b/values.yaml": FRAGILE["values.yaml"]})
    assert repo.volume("b")


def test_an_update_that_repairs_it_takes_a_volume_only_when_asked(lab, app):
    chart = OnGitea(lab, f"{app.name}-chart", FRAGILE)

    def having(**values):
        source = {"repoURL": chart.url, "path": ".", "helm": {"valuesObject": values}}
        return app.spec(source=source, syncPolicy=PRUNING)

    app.create(spec=having(claim=True))
    chart.commit({"values.yaml": BROKEN})
    await_error(app)

    assert CLAIM in app.create_fails("protected", spec=having(colour="red", claim=False))["msg"]


def test_its_prune_is_not_turned_on(lab, name):
    repo = Monorepo(lab, name, "parent", {"b": FRAGILE})
    app = changed_by_hand(repo, syncPolicy={"automated": {}})
    repo.by_hand({"tenants/b/values.yaml": "claim: false\n"})
    await_error(app)

    assert CLAIM in repo.refuses("protected", edits={"apps/b.yaml": {"spec": {"syncPolicy": PRUNING}}})["msg"]


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        (FRAGILE, {"tenants/b/values.yaml": BROKEN}),
        (None, {"tenants/b/kustomization.yaml": "resources: [missing.yaml]\n"}),
        (None, {"tenants/b/config.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: [}\n"}),
    ],
    ids=["Helm", "Kustomize", "a manifest"],
)
def test_a_fault_of_its_source_stops_no_commit(lab, name, files, fault):
    """Only another commit can repair that, and that one is checked."""
    repo = Monorepo(lab, name, "parent", {"b": files})
    repo.by_hand(fault)
    await_error(repo.app("b"))

    assert repo.commit(files={"tenants/b/notes.txt": "It is broken.\n"})["changed"]


def test_an_unreadable_repository_is_an_outage(lab, name):
    """It can come back with no commit, and auto-prune then meets ours."""
    repo = Monorepo(lab, name, "parent", {"b": FRAGILE})
    other = OnGitea(lab, f"{name}-other", {"more.yaml": as_file(repo.app("b").config("-more"))})
    sources = [repo.spec("tenants/b")["source"], {"repoURL": other.url, "targetRevision": "main", "path": "."}]
    child = repo.child("b")
    del child["spec"]["source"]
    repo.commit(files={"apps/b.yaml": as_file({**child, "spec": {**child["spec"], "sources": sources}})})
    lab.gitea.call("DELETE", f"/repos/{lab.org}/{name}-other")
    await_error(repo.app("b"))
    lab.expire_refs(f"{name}-other")

    assert "outage" in repo.refuses("protected", files={"tenants/b/values.yaml": WITHOUT_CLAIM})["msg"]


def test_a_dead_cluster_stops_only_the_commits_that_its_auto_prune_would_meet(lab, name, cluster):
    repo = Monorepo(lab, name, "parent", {"b": FRAGILE})
    app = changed_by_hand(repo, destination={"name": cluster.name, "namespace": NAMESPACE})
    await_outage(app, cluster)

    assert app.name in repo.refuses("protected", files={"tenants/b/values.yaml": WITHOUT_CLAIM})["msg"]

    assert repo.commit(files={"tenants/a/more.yaml": as_file(repo.app("a").config("-more"))})["changed"]


def test_one_with_a_volume_may_leave_a_cluster_that_is_no_longer_registered(lab, name, cluster, elsewhere):
    repo = Monorepo(lab, name, "parent", {"b": FRAGILE})
    app = changed_by_hand(repo, destination={"name": cluster.name, "namespace": NAMESPACE})
    cluster.unregister()

    repo.commit(edits={"apps/b.yaml": {"spec": {"destination": {"name": "in-cluster", "namespace": elsewhere}}}})

    assert lab.kube.get(CLAIM, app.name, elsewhere)


def test_one_whose_first_sync_has_failed_halfway_is_not_pointed_at_another_cluster(app, cluster):
    last = manifest("ConfigMap", app.name, {"argocd.argoproj.io/sync-wave": "1"}, {"namespace": f"{app.name}-missing"})
    policy = {"automated": {}, "retry": {"limit": 0}}
    app.create_fails("sync_failed", spec=app.spec([claim_manifest(app.name), last], syncPolicy=policy))

    assert "stay behind" in fails("conflict", app.module, **app.present(cluster=cluster.name))["msg"]


def test_the_prune_of_one_on_a_dead_cluster_can_be_turned_off(lab, name, cluster):
    repo = Monorepo(lab, name, "parent", {"b": FRAGILE})
    app = changed_by_hand(repo, destination={"name": cluster.name, "namespace": NAMESPACE})
    await_outage(app, cluster)

    assert repo.commit(edits={"apps/b.yaml": {"spec": {"syncPolicy": {"automated": {"prune": False}}}}})["changed"]
