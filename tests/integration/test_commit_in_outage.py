"""Auto-sync deploys a commit unchecked once an outage has ended. Any commit has it renew a random key."""

import json

import pytest

from lab.processes import eventually

from .habitual import in_kubernetes_only
from .monorepo import CHART, Monorepo, as_file, changed_by_hand
from .situations import await_outage, claim_manifest, publish_chart
from .subjects import NAMESPACE, App, manifest, stateful_set

pytestmark = in_kubernetes_only
RELEASE, AUTOMATED = "{{ .Release.Name }}", {"automated": {}}
RESPECTING = {**AUTOMATED, "syncOptions": ["RespectIgnoreDifferences=true"]}
HELD = {"syncPolicy": RESPECTING, "ignoreDifferences": [{"kind": "Secret", "jsonPointers": ["/data"]}]}
README, VALUES = ({"files": {path: "colour: blue\n"}} for path in ("README.md", "tenants/b/values.yaml"))
GIVEN = manifest("Secret", RELEASE, stringData={"password": "a given one"})


def on_cluster(lab, name, cluster, files=CHART, **spec):
    repo = Monorepo(lab, name, "parent", {"b": files})
    place = {"name": cluster.name, "namespace": NAMESPACE}
    return repo, changed_by_hand(repo, destination=place, **{"syncPolicy": AUTOMATED, **spec})


def await_sync(repo, tenant, by_hand=False):
    def has_synced():
        is_at_head = repo.head() in str(tenant.refresh()["status"]["history"])
        if by_hand and not is_at_head:
            # Argo CD refuses it while another one runs, and may lose it just after.
            tenant.lab.argocd.call("POST", f"/applications/{tenant.name}/sync", {}, allow=[400])
        return is_at_head and tenant.is_well()

    eventually(has_synced, "its sync")


def respecified(**spec):
    return {"edits": {"apps/b.yaml": {"spec": spec}}}


@pytest.mark.parametrize("change", [README, VALUES], ids=["elsewhere", "its values"])
def test_a_commit_waits_until_its_auto_sync_is_off(lab, name, cluster, change):
    replicas = [{"group": "*", "kind": "*", "jsonPointers": ["/spec/replicas", "/metadata/labels"]}]
    repo, tenant = on_cluster(lab, name, cluster, syncPolicy=RESPECTING, ignoreDifferences=replicas)
    await_sync(repo, tenant)
    await_outage(tenant, cluster)

    assert tenant.name in repo.refuses("protected", **change)["msg"]
    # It may see the files before its parent has turned its auto-sync off.
    assert tenant.name in repo.refuses("protected", **VALUES, **respecified(syncPolicy=None))["msg"]

    repo.commit(**respecified(syncPolicy=None))
    assert repo.commit(**change)["changed"]
    repo.refuses("protected", **respecified(syncPolicy=AUTOMATED))


def test_an_outage_counts_before_argo_cd_has_noticed_it(lab, name, cluster):
    repo, tenant = on_cluster(lab, name, cluster)
    await_sync(repo, tenant)
    cluster.kill()

    assert tenant.name in repo.refuses("protected", **README)["msg"]


def test_a_self_heal_hides_no_password(lab, name, cluster):
    files = {**CHART, "templates/config.yaml": json.dumps(manifest("ConfigMap", RELEASE, data={"v": "1"}))}
    repo, tenant = on_cluster(lab, name, cluster, files, syncPolicy={"automated": {"selfHeal": True}})
    await_sync(repo, tenant)
    tenant.kube.patch("ConfigMap", tenant.name, NAMESPACE, {"data": {"v": "2"}})
    eventually(lambda: tenant.refresh() and tenant.object("ConfigMap")["data"]["v"] == "1" and tenant.is_well(), "it")
    await_outage(tenant, cluster)

    assert tenant.name in repo.refuses("protected", **VALUES)["msg"]


def test_a_held_password_stops_only_the_commits_that_change_its_tenant(lab, name, cluster):
    """Such a commit may make another key random, or take out the last mount of a claim."""
    repo, tenant = on_cluster(lab, name, cluster, **HELD)
    await_outage(tenant, cluster)

    repo.refuses("protected", **VALUES)
    repo.refuses("protected", **VALUES, delete_volumes=True)
    repo.refuses("protected", **respecified(ignoreDifferences=None))
    assert repo.commit(**README)["changed"]


def test_no_commit_scales_a_claim_away(lab, name, cluster):
    def database(replicas):
        found = stateful_set(f"{name}-b")
        found["spec"].update(replicas=replicas, persistentVolumeClaimRetentionPolicy={"whenScaled": "Delete"})
        return as_file(found)

    repo, tenant = on_cluster(lab, name, cluster, {"all.yaml": database(2)})
    await_outage(tenant, cluster)

    assert tenant.name in repo.refuses("protected", files={"tenants/b/all.yaml": database(1)})["msg"]


def test_a_tenant_whose_chart_is_in_another_repository_keeps_its_hold(lab, name, cluster):
    repo, tenant = Monorepo(lab, name, "parent"), App(lab, f"{name}-b")
    chart = publish_chart(tenant, [CHART["templates/secret.yaml"], CHART["templates/claim.yaml"]])
    spec = tenant.spec(cluster=cluster.name, source={"repoURL": chart, "path": "."}, **HELD)
    repo.commit(files={"apps/b.yaml": as_file({**repo.child("b"), "spec": spec})})
    await_outage(tenant, cluster)

    assert tenant.name in repo.refuses("protected", **respecified(ignoreDifferences=None))["msg"]


@pytest.mark.parametrize("why", ["a commit has left it alone", "it has no volume", "it is no chart"])
def test_a_secret_that_is_not_at_stake_stops_no_commit(lab, name, cluster, why):
    chart = {**CHART, "templates/secret.yaml": json.dumps(GIVEN)}
    plain = as_file(manifest("Secret", f"{name}-b", stringData=GIVEN["stringData"]), claim_manifest(f"{name}-b"))
    without = {path: text for path, text in CHART.items() if "claim" not in path}
    files = {"it has no volume": without, "it is no chart": {"all.yaml": plain}}.get(why, chart)
    repo, tenant = on_cluster(lab, name, cluster, files)
    if files is chart:
        repo.commit(files={"NOTES.md": "One.\n"})
    else:
        # A random key has auto-sync follow each commit, and a sync by hand would race with that.
        await_sync(repo, tenant, by_hand=files is not without)
    await_outage(tenant, cluster)

    assert repo.commit(**README)["changed"]


def test_a_tenant_whose_cluster_is_lost_can_be_removed(lab, name, cluster):
    repo, tenant = on_cluster(lab, name, cluster)
    await_outage(tenant, cluster)
    removal = {"files": repo.without("b"), "force": True, "stall_timeout": 5}

    assert "unregister" in repo.refuses("unreachable", **removal, delete_volumes=True)["msg"]

    cluster.unregister()
    tenant.refresh()
    repo.commit(**removal)
    assert not tenant.live()


def test_a_ledger_holds_no_password_of_a_plain_application(lab, name):
    repo, app = Monorepo(lab, name, "parent"), App(lab, f"{name}-own")
    repo.by_hand({f"own/{path}": text for path, text in CHART.items()})
    app.create(spec=repo.spec("own"), ledger="kubernetes")

    assert f"{app.name}/password" in repo.refuses("protected", **README)["msg"]
