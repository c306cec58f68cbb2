"""What a forced or foreign delete leaves, and what a later create or delete does about it."""

from lab.api import HOLD
from lab.processes import eventually

from .situations import await_outage
from .subjects import Progress, is_terminating, manifest, names, uid

CLAIM = ("PersistentVolumeClaim", "-data")


def force_over_a_terminating_object(tenant, **params):
    """Nothing else is deleted while one object is terminating, so the force leaves live ones too."""
    tenant.create()
    tenant.hold()
    tenant.kube.delete("ConfigMap", f"{tenant.name}-config", "tenants")
    eventually(
        lambda: "Pending deletion" in str(tenant.lab.argocd.call("GET", f"/applications/{tenant.name}/resource-tree")),
        "Argo CD to notice",
    )
    return tenant.delete(force=True, stall_timeout=2, **params)


def test_after_our_force_a_create_is_refused_and_a_waiting_one_sweeps(tenant, later):
    forced = force_over_a_terminating_object(tenant, repo_on_delete="delete")
    old_claim = uid(tenant.object(*CLAIM))
    assert forced["forced"]
    assert old_claim in {each["uid"] for each in forced["leftovers"]}
    assert tenant.repo()["archived"]
    assert tenant.operation() == ("instance-delete", "forced")

    assert f"ConfigMap/{tenant.name}-config" in names(tenant.create_fails("leftovers_present")["leftovers"])
    assert tenant.live() is None
    progress = Progress()
    creating = later(tenant.create, if_deleting="wait", report=progress)
    progress.shows("deleting, waiting")
    tenant.release()
    assert creating.result()["inherited"] == []
    assert uid(tenant.object(*CLAIM)) not in (None, old_claim)
    assert tenant.is_well()
    assert tenant.record()["remains"] == []


def test_a_later_delete_sweeps_and_only_then_deletes_the_repository(tenant):
    force_over_a_terminating_object(tenant, repo_on_delete="delete")
    begun = tenant.delete(wait=False)
    assert (begun["finished"], "left behind" in str(begun.get("warnings"))) == (False, False)
    assert tenant.delete_fails("stalled", stall_timeout=2)["blockers"][0]["finalizers"] == [HOLD]
    assert tenant.repo()
    swept = tenant.delete(force=True, stall_timeout=2, remove_finalizers=[HOLD])
    assert (swept["changed"], swept["leftovers"]) == (True, [])
    assert [tenant.live(), tenant.object(*CLAIM), tenant.object("Deployment"), tenant.repo()] == [None] * 4


def test_an_object_that_is_not_on_record_is_never_swept(tenant):
    force_over_a_terminating_object(tenant)
    service = tenant.object("Service")
    tenant.kube.delete("Service", tenant.name, "tenants")
    marks = {field: service["metadata"].get(field) for field in ("labels", "annotations")}
    tenant.kube.create("Service", tenant.name, "tenants", marks, spec={"ports": [{"port": 80}]})
    tenant.release()
    for _ in range(2):
        tenant.create_fails("leftovers_present", if_deleting="wait")
    assert tenant.delete()["leftovers"]
    assert tenant.object("Service")
    assert not is_terminating(tenant.object(*CLAIM))


def test_what_was_orphaned_on_purpose_is_never_swept(tenant):
    tenant.create(values={"settings": {"owner": "first"}})
    claim = uid(tenant.object(*CLAIM))
    tenant.delete_by_another_tool(cascade="false")
    eventually(lambda: not tenant.live(), "the Application to go")
    tenant.create_fails("leftovers_present")
    assert claim in {each["uid"] for each in tenant.delete_fails("leftovers_present")["leftovers"]}
    assert not tenant.repo()["archived"]
    tenant.create_fails("leftovers_present", if_deleting="wait")
    assert tenant.delete(force=True)["forced"]
    tenant.create_fails("leftovers_present", if_deleting="wait")
    # Forgetting opens the ledger's gate, but the probe still sees them, and the archive must not be lost over it.
    tenant.create_fails("leftovers_present", forget_leftovers=True, chart_revision="main")
    assert tenant.live() is None

    created = tenant.create(reuse_data=True)
    assert claim in {each["uid"] for each in created["inherited"]}
    assert "takes over" in created["warnings"][0]
    assert tenant.live()["spec"]["sources"][0]["targetRevision"] != "main"
    assert (uid(tenant.object(*CLAIM)), tenant.settings()) == (claim, {"owner": "first"})


def test_a_dead_cluster(lab, tenant, cluster, relay):
    tenant.create(destination=cluster.name, values={"persistence": {"enabled": False}})
    cluster.kill()
    assert "cannot reach" in tenant.delete_fails("stalled", stall_timeout=2)["msg"]
    tenant.create_fails("delete_in_progress", destination="in-cluster")
    forced = tenant.delete(force=True, stall_timeout=1)
    assert uid(tenant.object("Deployment")) in {each["uid"] for each in forced["leftovers"]}

    argocd, gitea = relay(lab.argocd_url), relay(lab.gitea_url)
    again = tenant.delete(force=True, argocd_url=argocd.url, gitea_url=gitea.url)
    assert (again["changed"], again["leftovers"]) == (False, forced["leftovers"])
    assert argocd.writes + gitea.writes == []
    tenant.create_fails("leftovers_present", destination=cluster.url, if_deleting="wait")

    # The lab's clusters are one API server, so the dead one's objects must not be seen through the other.
    for kind, suffix in (("Deployment", ""), ("Service", ""), ("ConfigMap", "-config")):
        lab.kube.delete(kind, tenant.name + suffix, "tenants")
    tenant.create(destination="in-cluster", if_deleting="wait")
    assert tenant.is_well()
    assert tenant.record()["remains"][0]["site"]["destination"]["name"] == cluster.name
    tenant.delete()
    assert tenant.delete(forget_leftovers=True)["changed"]
    assert tenant.record()["remains"] == []


def test_a_cluster_that_is_dead_for_so_long_that_argo_cd_lists_nothing(lab, tenant, cluster):
    tenant.create(destination=cluster.name)
    await_outage(tenant, cluster)
    assert tenant.delete(force=True, stall_timeout=1, repo_on_delete="delete")["leftovers"]
    assert (tenant.repo()["archived"], bool(tenant.object("Deployment"))) == (True, True)


def test_a_create_forgets_only_the_leftovers_at_its_own_destination(tenant, cluster):
    tenant.create(destination=cluster.url)
    cluster.unregister()
    tenant.delete_fails("leftovers_present", repo_on_delete="delete")
    # The lab's clusters are one API server, so the gate finds the objects.
    assert "would take over" in tenant.create_fails("leftovers_present", forget_leftovers=True)["msg"]
    assert [each["site"]["destination"]["server"] for each in tenant.record()["remains"]] == [cluster.url]


def test_a_delete_after_a_refused_create_does_not_change_what_is_restored(tenant):
    kept = manifest("ConfigMap", f"{tenant.name}-kept", {"helm.sh/resource-policy": "keep"})
    tenant.create(values={"settings": {"owner": "first"}, "extraObjects": [kept]})
    tenant.delete()
    tenant.create_fails("leftovers_present", values={"settings": {"owner": "second"}})
    tenant.delete()
    tenant.create(reuse_data=True)
    assert tenant.settings() == {"owner": "first"}


def test_an_unregistered_cluster_is_no_clean_delete(tenant, cluster):
    tenant.create(destination=cluster.url)
    cluster.unregister()
    refusal = tenant.delete_fails("leftovers_present")
    assert f"Deployment/{tenant.name}" in names(refusal["leftovers"])
    assert tenant.object("Deployment")
    assert not tenant.repo()["archived"]
    tenant.create_fails("leftovers_present")
    assert tenant.delete(force=True)["forced"]
    assert tenant.repo()["archived"]

    cluster.register()
    assert tenant.delete()["leftovers"] == []
    assert tenant.object("Deployment") is None


def test_a_delete_that_can_list_nothing_stays_in_doubt(tenant, cluster):
    tenant.create(destination=cluster.url)
    tenant.delete_fails("conflict", destination="in-cluster")
    tenant.delete_by_another_tool(cascade="false")
    eventually(lambda: not tenant.live(), "the Application to go")
    cluster.unregister()
    assert names(tenant.delete(force=True, repo_on_delete="delete")["leftovers"]) == {f"Application/{tenant.name}"}
    assert tenant.repo()["archived"]
    cluster.register()
    assert f"Deployment/{tenant.name}" in names(tenant.delete()["leftovers"])
    assert not is_terminating(tenant.object("Deployment"))


def test_an_application_that_another_tool_deleted_comes_back_with_a_warning(tenant):
    tenant.create(values={"settings": {"owner": "first"}})
    tenant.delete_by_another_tool()
    eventually(lambda: not tenant.live(), "the Application to go")
    assert "Another tool has deleted" in tenant.create(chart_repo=None)["warnings"][0]
    assert tenant.settings() == {"owner": "first"}
