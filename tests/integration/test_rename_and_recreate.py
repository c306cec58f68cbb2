"""A new name for an Application, and a new object for a field that cannot change."""

import pytest

from ..driver import Job, converges, fails, ok
from .habitual import OwnChart
from .situations import CLAIM, claim_manifest, claim_uid, living_uid, tracker_of
from .subjects import NAMESPACE, App, RecordedApp, hook, stateful_set, workload

SYNC = "argocd_sync"


def uids(kube, name):
    found = [each for kind in ("Pod", CLAIM, "Deployment", "Job") for each in kube.list(kind, NAMESPACE)]
    return {living_uid(each) for each in found if name in each["metadata"]["name"]}


@pytest.mark.parametrize("way", ["auto-sync", "no auto-sync", "a ledger", "killed"])
def test_a_rename_replaces_nothing_and_runs_no_delete_hook(lab, name, relay, way):
    old, new = ((RecordedApp if way == "a ledger" else App)(lab, f"{name}-{each}") for each in ("old", "new"))
    objects = [workload(name), claim_manifest(name), stateful_set(f"{name}-db"), hook(name, "PostDelete")]
    old.create(objects=objects)
    before = uids(lab.kube, name)
    params = new.present(spec=new.spec(objects, automated=way != "no auto-sync"), renamed_from=old.name)

    if way == "killed":
        argocd = relay(lab.argocd_url)
        argocd.before = lambda request: None if old.live() else job.kill()
        job = Job(new.module, **params, argocd_url=argocd.url)
        assert job.result() is None
    converges(new.module, **params)

    assert (uids(lab.kube, name), old.live()) == (before, None)
    assert tracker_of(lab.kube.get(CLAIM, name, NAMESPACE)) == new.name
    assert way != "a ledger" or (old.info()["state"], new.info()["state"]) == ("absent", "present")


def test_a_rename_that_would_replace_an_object_or_a_password_is_refused(lab, name):
    old = OwnChart(lab, f"{name}-old", {"password": "$random"}, kind="plain")
    old.deploy({})
    params = {**old.params({}), "name": f"{name}-new", "renamed_from": old.name}

    assert "releaseName" in fails("conflict", old.module, **params)["msg"]
    params["spec"]["source"]["helm"]["releaseName"] = old.name
    assert "ignoreDifferences" in fails("protected", old.module, **params)["msg"]
    assert (old.is_well(), App(lab, f"{name}-new").live()) == (True, None)


@pytest.mark.parametrize("field", ["serviceName", "selector"])
def test_a_stateful_set_is_made_anew_and_keeps_its_claims(app, field):
    database, claim = stateful_set(app.name), f"data-{app.name}-0"
    database["spec"]["persistentVolumeClaimRetentionPolicy"] = {"whenDeleted": "Delete"}
    app.create(objects=[database])
    volume, chosen = claim_uid(app.kube, claim), [{"kind": "StatefulSet", "name": app.name}]
    database["spec"]["serviceName"] = "other"
    if field == "selector":
        database["spec"]["selector"]["matchLabels"]["tier"] = database["spec"]["template"]["metadata"]["labels"][
            "tier"
        ] = "db"
    app.create(objects=[database], wait=False)
    app.refresh()

    converges(SYNC, name=app.name, resources=chosen, recreate=True, wait_timeout=200)

    assert (app.object("StatefulSet")["spec"]["serviceName"], claim_uid(app.kube, claim)) == ("other", volume)


def test_a_volume_or_a_password_is_made_anew_only_when_asked(lab, name):
    subject = OwnChart(lab, name, {"password": "$random"}, kind="plain")
    subject.deploy({})
    before, anew = subject.seen(), {"name": name, "recreate": True, "always": True}

    fails("invalid_input", SYNC, **anew)
    for kind, suffix in ((CLAIM, "files"), ("Secret", "auth")):
        fails("protected", SYNC, **anew, resources=[{"kind": kind, "name": f"{name}-{suffix}"}])
    assert subject.seen() == before
    ok(SYNC, **anew, resources=[{"kind": CLAIM, "name": f"{name}-files"}], delete_volumes=True)
    assert claim_uid(lab.kube, f"{name}-files") not in (None, *before.volumes.values())
