"""A name is no proof of ownership, and another Application's mark always wins."""

import json

import pytest

from lab.processes import eventually

from ..driver import fails
from ..support.settings import argocd_setting
from .situations import CLAIM, INSTANCE_LABEL, claim_manifest, claim_uid, tree_of
from .subjects import App, Tenant, manifest, names, stateful_set


@pytest.mark.parametrize("delete_volumes", [True, False])
def test_a_neighbours_claim_that_is_named_like_a_replicas_is_not_ours(lab, tenant, delete_volumes):
    neighbour, lookalike = App(lab, f"{tenant.name}-2"), f"data-{tenant.name}-2"
    neighbour.create(objects=[claim_manifest(lookalike)])
    theirs = claim_uid(lab.kube, lookalike)
    tenant.create(values={"extraObjects": [stateful_set(tenant.name)]})
    recorded = tenant.record()
    result = tenant.delete(delete_volumes=delete_volumes)
    assert claim_uid(lab.kube, lookalike) == theirs
    assert f"{CLAIM}/{lookalike}" not in names(result["deleted"] + result["retained"] + result["leftovers"])
    assert lookalike not in json.dumps([recorded, tenant.record()])
    assert bool(claim_uid(lab.kube, f"data-{tenant.name}-0")) != delete_volumes


class Neighbour(App):
    """Owns the ConfigMap that an addon named `backup` of the subject would render. It does not take it back."""

    def __init__(self, subject):
        super().__init__(subject.lab, f"{subject.name}-addon")
        self.create(spec=self.spec([self.config("-backup", data={"owner": "them"})], syncPolicy={"automated": {}}))
        self.rival_object = self.config("-backup", data={"owner": "us"})
        self._before = self.object("ConfigMap", "-backup")

    def assert_unharmed(self, refusal):
        assert self.object("ConfigMap", "-backup") == self._before
        assert f"{self.name}-backup" in refusal["msg"]


@pytest.mark.essential
def test_an_update_does_not_take_a_neighbours_object(tenant):
    neighbour = Neighbour(tenant)
    tenant.create()
    commits = tenant.commits()
    neighbour.assert_unharmed(tenant.create_fails("not_owned", values={"extraObjects": [neighbour.rival_object]}))
    assert tenant.commits() == commits


def test_an_addon_does_not_take_a_neighbours_object(tenant):
    neighbour = Neighbour(tenant)
    tenant.create()
    commits = tenant.commits()
    neighbour.assert_unharmed(fails("not_owned", "tower_addon", code=tenant.name, name="backup"))
    assert tenant.commits() == commits


def test_a_new_instance_does_not_take_a_neighbours_object(tenant):
    neighbour = Neighbour(tenant)
    neighbour.assert_unharmed(tenant.create_fails("not_owned", values={"extraObjects": [neighbour.rival_object]}))


@pytest.mark.parametrize("exists", [False, True], ids=["create", "update"])
def test_an_application_with_auto_sync_does_not_take_a_neighbours_object(app, exists):
    neighbour = Neighbour(app)
    if exists:
        app.create()
    neighbour.assert_unharmed(app.create_fails("not_owned", objects=[app.config(), neighbour.rival_object]))


@pytest.mark.parametrize("exists", [False, True], ids=["create", "update"])
def test_an_instance_does_not_bind_the_volume_that_another_code_has_left(lab, tenant, exists):
    newcomer = Tenant(lab, f"{tenant.name}-pg")
    values = {"extraObjects": [stateful_set(newcomer.name)]}
    tenant.create(values=values)
    tenant.delete()
    if exists:
        newcomer.create()
    assert f"data-{newcomer.name}-0" in newcomer.create_fails("leftovers_present", values=values)["msg"]
    assert newcomer.object("StatefulSet") is None
    assert claim_uid(lab.kube, f"data-{newcomer.name}-0")


def test_an_instance_does_not_bind_a_volume_that_has_left_a_neighbours_source(lab, tenant):
    neighbour = App(lab, f"{tenant.name}-pg")
    neighbour.create(objects=[neighbour.config(), claim_manifest(f"data-{neighbour.name}-0")])
    neighbour.create()
    values = {"extraObjects": [stateful_set(neighbour.name)]}
    assert neighbour.name in tenant.create_fails("not_owned", values=values)["msg"]
    assert neighbour.object("StatefulSet") is None


def test_a_marked_archive_shuts_the_gate_when_the_record_is_lost(lab, tenant):
    values = {"extraObjects": [stateful_set(f"{tenant.name}-db")]}
    tenant.create(values=values)
    tenant.delete()
    lab.gitea.call("DELETE", f"/repos/{lab.org}/tower-operations/branches/i/{tenant.name}")
    tenant.create_fails("leftovers_present", values=values)
    assert tenant.object("StatefulSet", "-db") is None
    assert tenant.repo()["archived"]


@pytest.mark.disruptive
@pytest.mark.parametrize("delete_volumes", [False, True])
def test_under_label_tracking_a_stateful_sets_claims_go_only_when_asked(lab, app, delete_volumes):
    # A claim gets the labels of the selector, and so looks like an object that the Application tracks.
    database, claim = stateful_set(app.name), f"data-{app.name}-0"
    database["spec"]["selector"]["matchLabels"][INSTANCE_LABEL] = app.name
    database["spec"]["template"]["metadata"]["labels"][INSTANCE_LABEL] = app.name
    with argocd_setting(lab, "application.resourceTrackingMethod", "label"):
        # The second object goes last, so the cascade looks again after the StatefulSet has gone.
        last = manifest("ConfigMap", app.name, {"argocd.argoproj.io/sync-wave": "-1"})
        app.create(objects=[database, last])
        eventually(lambda: claim in tree_of(app), "Argo CD to see the claim")
        volume = claim_uid(lab.kube, claim)
        result = app.delete(delete_volumes=delete_volumes)
    assert claim_uid(lab.kube, claim) == (None if delete_volumes else volume)
    assert f"{CLAIM}/{claim}" in names(result["deleted" if delete_volumes else "retained"])
    assert result["leftovers"] == []


@pytest.mark.disruptive
@pytest.mark.essential
def test_under_label_tracking_a_claim_that_has_outlived_its_stateful_set_stays_too(lab, tenant):
    database, claim = stateful_set(tenant.name), f"data-{tenant.name}-0"
    database["spec"]["selector"]["matchLabels"][INSTANCE_LABEL] = tenant.name
    database["spec"]["template"]["metadata"]["labels"][INSTANCE_LABEL] = tenant.name
    with argocd_setting(lab, "application.resourceTrackingMethod", "label"):
        tenant.create(values={"extraObjects": [database]})
        volume = claim_uid(lab.kube, claim)
        tenant.create(values={"extraObjects": []})
        assert not tenant.object("StatefulSet")
        tenant.delete()
        tenant.create(reuse_data=True)
        assert [each["name"] for each in tenant.record()["claims"]] == [claim]
        result = tenant.delete()
    assert claim_uid(lab.kube, claim) == volume is not None
    assert names(result["retained"]) == {f"{CLAIM}/{claim}"}
