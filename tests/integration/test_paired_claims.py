"""Argo CD takes `data-x-2` for a claim of a neighbour's StatefulSet `x`, and then neither deletes nor shows it."""

import pytest

from lab.processes import eventually

from .situations import CLAIM, FORCE, claim_manifest, claim_uid, tree_of
from .subjects import NAMESPACE, App, Tenant, names, stateful_set

pytestmark = pytest.mark.usefixtures("in_kubernetes")


class Street:
    def __init__(self, lab, name):
        self.neighbour, self.tenant, self.claim = App(lab, name), Tenant(lab, f"{name}-2"), f"data-{name}-2"
        self.tenant.create(values={"extraObjects": [claim_manifest(self.claim)]})
        self.listed, self._volume = f"{CLAIM}/{self.claim}", claim_uid(lab.kube, self.claim)

    def pair(self):
        self.neighbour.create(objects=[stateful_set(self.neighbour.name)])
        eventually(lambda: self.claim in tree_of(self.neighbour), "Argo CD to pair them")

    def has_its_volume(self):
        return claim_uid(self.tenant.kube, self.claim) == self._volume


@pytest.fixture
def street(lab, name):
    return Street(lab, name)


@pytest.mark.essential
def test_what_is_listed_as_retained_stays_when_the_neighbour_goes_first(street):
    street.pair()
    street.tenant.refresh()
    street.tenant.hold()
    assert names(street.tenant.delete(wait=False)["retained"]) == {street.listed}
    street.neighbour.delete()
    street.tenant.release()
    assert names(street.tenant.delete()["retained"]) == {street.listed}
    assert street.has_its_volume()


@pytest.mark.parametrize("gives_up", [False, True], ids=["cascade", "force"])
def test_it_is_a_leftover_if_the_neighbour_comes_after_the_plan(lab, street, relay, gives_up):
    def pair_first(request):
        if request.method == "DELETE" and not street.neighbour.live():
            street.pair()

    argocd = relay(lab.argocd_url)
    argocd.before = pair_first
    if gives_up:
        street.tenant.hold()
        result = street.tenant.delete(argocd_url=argocd.url, **FORCE)
        street.tenant.release()
    else:
        result = street.tenant.delete_fails("leftovers_present", argocd_url=argocd.url)
    assert street.has_its_volume()
    assert street.listed in names(result["leftovers"]) - names(result["deleted"])
    assert names(street.tenant.delete(**FORCE)["leftovers"]) == {street.listed}

    lab.kube.delete(CLAIM, street.claim, NAMESPACE)
    eventually(lambda: not lab.kube.get(CLAIM, street.claim, NAMESPACE), "the claim to go")
    assert street.tenant.delete()["leftovers"] == []


@pytest.mark.parametrize("wait", [True, False])
def test_it_is_not_forgotten_when_an_update_takes_it_out_of_the_source(street, wait):
    street.pair()
    updated = street.tenant.create(values={"extraObjects": []}, delete_volumes=True, wait=wait)
    assert (updated["deleted"], names(updated["retained"])) == ([], {street.listed} if wait else set())
    eventually(lambda: street.claim not in str(street.tenant.live()["status"]["resources"]), "Argo CD to lose it")
    assert names(street.tenant.delete()["retained"]) == {street.listed}
    assert street.has_its_volume()


@pytest.mark.parametrize("neighbour_goes", ["never", "before", "during"])
def test_one_that_a_commit_by_hand_has_hidden_meets_the_fate_that_is_listed(lab, street, neighbour_goes):
    tenant = street.tenant
    street.pair()
    lab.gitea.commit(tenant.repo_name, {"values.yaml": "{}\n"})
    eventually(lambda: street.claim not in str(tenant.refresh()["status"]["resources"]), "Argo CD to lose it")
    tenant.hold()
    if neighbour_goes == "before":
        street.neighbour.delete()
    planned = tenant.delete(wait=False)
    if neighbour_goes == "during":
        street.neighbour.delete()
    tenant.release()
    fate = "deleted" if neighbour_goes == "before" else "retained"
    assert street.listed in names(planned[fate]) & names(tenant.delete()[fate])
    assert street.has_its_volume() is (fate == "retained")


@pytest.mark.parametrize("by_hand", [True, False], ids=["a commit by hand", "an update"])
def test_one_that_is_newer_than_the_neighbours_list_is_found(lab, name, by_hand):
    """Argo CD tells only the claim's own Application that it has come."""
    neighbour = App(lab, name)
    neighbour.create(objects=[stateful_set(name)])
    neighbour.refresh()
    street = Street(lab, name)
    if by_hand:
        lab.gitea.commit(street.tenant.repo_name, {"values.yaml": "{}\n"})
    else:
        assert street.tenant.create(values={"extraObjects": []}, delete_volumes=True)["deleted"] == []
    eventually(lambda: street.claim not in str(street.tenant.refresh()["status"]["resources"]), "Argo CD to lose it")
    assert names(street.tenant.delete()["retained"]) == {street.listed}
    assert street.has_its_volume()


def test_one_that_is_alone_in_another_namespace_is_found(lab, name):
    neighbour, tenant, claim = App(lab, name), Tenant(lab, f"{name}-2"), f"data-{name}-2"
    lab.kube.create("Namespace", name)

    def elsewhere(found):
        return {**found, "metadata": {**found["metadata"], "namespace": name}}

    tenant.create(values={"extraObjects": [elsewhere(claim_manifest(claim))]})
    neighbour.create(objects=[elsewhere(stateful_set(name))])
    eventually(lambda: claim in tree_of(neighbour), "Argo CD to pair them")
    lab.gitea.commit(tenant.repo_name, {"values.yaml": "{}\n"})
    eventually(lambda: claim not in str(tenant.refresh()["status"]["resources"]), "Argo CD to lose it")
    assert names(tenant.delete()["retained"]) == {f"{CLAIM}/{claim}"}
