"""Argo CD takes a claim only once its StatefulSet has gone, but its cascade ends with that StatefulSet's owner."""

import concurrent.futures

import pytest

from lab.processes import eventually

from ..driver import plugin, run
from .habitual import in_kubernetes_only
from .operated import data_of, once_listed, tenants, widget
from .situations import CLAIM, INSTANCE_LABEL, living_uid, operate, warnings_of
from .subjects import CASCADE, NAMESPACE, App, RecordedApp, is_terminating, manifest, names

pytestmark = in_kubernetes_only


def test_delete_volumes_takes_the_claim_of_an_operators_stateful_set(app):
    app.create(objects=[app.config(), widget(app)])
    operate(app.kube, NAMESPACE, app.name, "StatefulSet")
    claim, _ = once_listed(app)
    assert claim in {each["uid"] for each in app.delete(delete_volumes=True)["deleted"]}
    assert data_of(app) == (None, None)


def test_delete_volumes_waits_for_a_stateful_set_that_its_owner_would_not_wait_for(app):
    app.create(objects=[app.config(), widget(app)])
    operate(app.kube, NAMESPACE, app.name, "StatefulSet", blocks=False)
    once_listed(app)
    eventually(lambda: app.object("Pod", "-db-0"), "the pod")
    app.hold("Pod", "-db-0")
    stall = app.delete_fails("stalled", delete_volumes=True, stall_timeout=8)
    assert f"Pod/{app.name}-db-0" in names(stall["blockers"])
    app.release("Pod", "-db-0")
    app.delete(delete_volumes=True)
    assert data_of(app) == (None, None)


def outliving_the_cascade(subject, relay):
    """Hold an operator's StatefulSet until just before a witness looks. Give its claim, and the task's options."""
    operate(subject.kube, NAMESPACE, subject.name, "StatefulSet")
    (claim, _), argocd = once_listed(subject), relay(subject.lab.argocd_url)
    subject.hold("StatefulSet", "-db")
    unsynced = {**subject.live()["spec"], "syncPolicy": {}, "source": subject.spec([])["source"]}

    def release(sent):
        if sent.method == "POST" and not subject.live() and subject.object("StatefulSet", "-db"):
            subject.release("StatefulSet", "-db")
            # Only an Application of that name can tell when the controller has seen the StatefulSet go.
            subject.kube.create("Application", subject.name, "argocd", spec=unsynced)
            eventually(lambda: subject.refresh() and CLAIM in str(subject.live().get("status")), "the claim to show")
            subject.kube.delete("Application", subject.name, "argocd")
            eventually(lambda: not subject.live(), "that Application to go")

    argocd.before = release
    return claim, {"argocd_url": argocd.url}


@pytest.mark.parametrize("way", ["delete", "parent", "commit"])
def test_delete_volumes_takes_a_claim_that_the_cascade_has_ended_without(lab, name, relay, way):
    (repo, tenant), parent = tenants(lab, name, "parent", finalizers=[f"{CASCADE}/background"]), App(lab, name)
    if way == "delete":
        parent.delete(cascade=False)
    remove = {
        "delete": RecordedApp(lab, tenant.name).delete,
        "parent": parent.delete,
        "commit": lambda **options: repo.commit(files=repo.without("b"), **options),
    }[way]
    claim, options = outliving_the_cascade(tenant, relay)
    result = remove(delete_volumes=True, **options)
    assert (claim in {each["uid"] for each in result["deleted"]}, result["leftovers"]) == (True, [])
    assert (data_of(tenant), tenant.live()) == ((None, None), None)


def test_a_claim_that_a_cascade_in_the_background_leaves_out_of_sight_is_not_called_deleted(app):
    app.create(objects=[app.config(), widget(app)])
    operate(app.kube, NAMESPACE, app.name, "StatefulSet")
    claim, _ = once_listed(app)
    app.hold("StatefulSet", "-db")
    result = app.delete(delete_volumes=True, propagation_policy="background")
    assert (data_of(app)[0], claim in {each["uid"] for each in result["deleted"]}) == (claim, False)
    assert f"data-{app.name}-db-0 (the cascade runs in the background)" in warnings_of(result)
    app.release("StatefulSet", "-db")


def test_a_claim_that_someone_saves_from_the_cascade_is_not_swept(lab, name, relay):
    app, argocd = RecordedApp(lab, name), relay(lab.argocd_url)
    app.create(objects=[app.config(), widget(app)])
    operate(app.kube, NAMESPACE, name, "StatefulSet")
    claim, _ = once_listed(app)
    app.hold("StatefulSet", "-db")

    def save(sent):
        if is_terminating(app.object("StatefulSet", "-db")) and is_terminating(app.live()):
            app.kube.patch("Application", name, "argocd", {"metadata": {"finalizers": None}}, allow=[404])

    argocd.before = save
    app.delete_fails("leftovers_present", delete_volumes=True, argocd_url=argocd.url)
    app.release("StatefulSet", "-db")
    eventually(lambda: not app.object("Widget"), "the Widget to go")
    app.delete_fails("leftovers_present", delete_volumes=True)
    assert data_of(app)[0] == claim


def test_a_claim_is_swept_in_the_foreground_if_the_operator_takes_the_block_back(app, relay):
    app.create(objects=[app.config(), widget(app)])
    claim, options = outliving_the_cascade(app, relay)
    references = app.object("StatefulSet", "-db")["metadata"]["ownerReferences"]
    unblocked = {"metadata": {"ownerReferences": [{**each, "blockOwnerDeletion": False} for each in references]}}

    def reconcile(sent):
        if sent.method == "DELETE" and app.object("StatefulSet", "-db"):
            app.kube.patch("StatefulSet", f"{app.name}-db", NAMESPACE, unblocked)

    argocd = relay(options["argocd_url"])
    argocd.before = reconcile
    result = app.delete(delete_volumes=True, argocd_url=argocd.url)
    assert (claim in {each["uid"] for each in result["deleted"]}, data_of(app)) == (True, (None, None))


def test_a_sweep_looks_again_when_another_delete_removes_its_witness(app, relay):
    app.create(objects=[app.config(), widget(app)])
    claim, options = outliving_the_cascade(app, relay)
    argocd, witnesses = relay(options["argocd_url"]), []

    def remove_the_second_witness(sent):
        metadata = (app.live() or {}).get("metadata", {})
        if "gitops.lifecycle/temporary" in metadata.get("labels", {}) and metadata["uid"] not in witnesses:
            witnesses.append(metadata["uid"])
            if len(witnesses) == 2:
                app.kube.delete("Application", app.name, "argocd")

    argocd.before = remove_the_second_witness
    result = app.delete(delete_volumes=True, propagation_policy="background", argocd_url=argocd.url)
    assert (claim in {each["uid"] for each in result["deleted"]}, data_of(app)) == (True, (None, None))
    assert len(witnesses) > 2


def test_a_delete_that_joins_a_cascade_does_not_help_it_to_a_claim(app):
    first = manifest("ConfigMap", f"{app.name}-first", {"argocd.argoproj.io/sync-wave": "1"})
    app.create(objects=[first, widget(app)])
    operate(app.kube, NAMESPACE, app.name, "StatefulSet", blocks=False)
    claim, _ = once_listed(app)
    # As under label tracking, where a claim gets the mark from its StatefulSet's selector.
    name = f"data-{app.name}-db-0"
    tracked = {"argocd.argoproj.io/tracking-id": f"{app.name}:/{CLAIM}:{NAMESPACE}/{name}"}
    app.kube.patch(CLAIM, name, NAMESPACE, {"metadata": {"labels": {INSTANCE_LABEL: app.name}, "annotations": tracked}})
    app.hold("ConfigMap", "-first")
    app.hold("StatefulSet", "-db")
    app.lab.argocd.call("DELETE", f"/applications/{app.name}")
    eventually(lambda: is_terminating(app.object("ConfigMap", "-first")), "the cascade to begin")
    app.delete(wait=False)
    references = app.object("StatefulSet", "-db")["metadata"]["ownerReferences"]
    assert [each["blockOwnerDeletion"] for each in references] == [False]
    app.release("ConfigMap", "-first")
    eventually(lambda: not app.live(), "the cascade to end")
    app.release("StatefulSet", "-db")
    eventually(lambda: not app.object("StatefulSet", "-db"), "the StatefulSet to go")
    assert data_of(app)[0] == claim


def test_no_create_overtakes_a_sweep_whose_delete_is_slow(app, relay, later, monkeypatch):
    monkeypatch.setattr(plugin("module_utils._argocd.temporary_apps"), "WITNESS_SECONDS", 1)
    app.create(objects=[app.config(), widget(app)])
    _, options = outliving_the_cascade(app, relay)
    argocd, creating, overtaken, lines = relay(options["argocd_url"]), [], [], []

    def create_meanwhile(sent):
        is_sweep = sent.method == "DELETE" and "cascade=false" not in sent.path and "temporary" in str(app.live())
        if is_sweep and not creating:
            creating.append(later(run, app.module, **app.present([app.config()]), report=lines.append))
            eventually(lambda: any("waiting for a delete" in each for each in lines), "the create to wait")
            overtaken.extend(concurrent.futures.wait(creating, timeout=4).done)

    argocd.before = create_meanwhile
    run(app.module, **app.absent(delete_volumes=True, propagation_policy="background", argocd_url=argocd.url))
    # Without a ledger, either may still be refused when they meet at the next witness.
    created = creating[0].result()
    assert (overtaken, created.get("failed") or created["uid"] == living_uid(app.live())) == ([], True)
