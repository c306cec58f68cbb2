"""The data of a child or of a set's Application outlives a task on their parent."""

import json

import pytest

from lab.processes import eventually

from ..driver import fails, ok
from .children import bringing
from .habitual import OwnChart, in_kubernetes_only
from .monorepo import Monorepo
from .situations import CLAIM, child_manifest, claim_manifest, claim_uid
from .subjects import CASCADE, App, manifest, names, stateful_set

pytestmark = in_kubernetes_only
PRUNING = {"automated": {"prune": True}}


def child_of(subject, annotations=None):
    metadata = {"namespace": "argocd", "finalizers": [CASCADE]}
    spec = {"project": "default", **subject.params({})["spec"]}
    return manifest("Application", subject.name, annotations, metadata, spec=spec)


def test_a_change_of_a_set_that_the_parent_renders_takes_no_volume(app):
    def parent(suffix, objects):
        template = {
            "metadata": {"name": app.name + suffix, "finalizers": [CASCADE]},
            "spec": app.spec(objects, syncPolicy=PRUNING),
        }
        spec = {"generators": [{"list": {"elements": [{"a": "b"}]}}], "template": template}
        metadata = {"name": f"{app.name}-set", "namespace": "argocd"}
        return app.present(
            [{"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": metadata, "spec": spec}]
        )

    objects = [app.config(), claim_manifest(app.name)]
    ok(app.module, **parent("-old", objects))
    ok("argocd_wait", applicationset=f"{app.name}-set")
    volume = claim_uid(app.kube, app.name)
    for change in (parent("-old", objects[:1]), parent("-new", [app.config("-new")])):
        assert CLAIM in fails("protected", app.module, **change)["msg"]
    assert claim_uid(app.kube, app.name) == volume


def test_a_child_that_is_a_hook_is_not_made_anew_with_its_volume(lab, app):
    child = OwnChart(lab, f"{app.name}-child", {}, kind="plain")
    hook = child_of(child, {"argocd.argoproj.io/hook": "PostSync"})
    app.create(objects=[app.config(), hook])
    eventually(child.is_well, "the child")
    before = child.seen()
    assert CLAIM in fails("protected", app.module, **app.present([app.config(data={"new": "text"}), hook]))["msg"]
    assert child.seen() == before


@pytest.mark.parametrize("way", ["auto-prune", "a delete"])
def test_the_password_of_a_child_stays_with_its_volume(lab, app, way):
    child = OwnChart(
        lab, f"{app.name}-child", {"password": "$random"}, kind="plain", volume=stateful_set(f"{app.name}-child")
    )

    def parent(*objects):
        return {
            "name": app.name,
            "spec": app.spec([app.config(), *objects], syncPolicy=PRUNING),
            "finalizers": [CASCADE],
        }

    ok(app.module, **parent(child_of(child)))
    eventually(child.is_well, "the child")
    before = child.seen()
    if way == "auto-prune":
        assert f"{child.name}-auth" in fails("protected", app.module, **parent())["msg"]
    else:
        assert f"Secret/{child.name}-auth" in names(app.delete()["retained"])
    assert (child.seen().keys, child.seen().volumes) == (before.keys, before.volumes)


def test_a_child_that_does_not_render_yet_is_not_trusted_with_its_volume(lab, app):
    child = App(lab, f"{app.name}-child")
    found = child_manifest(child, [claim_manifest(child.name)])
    found["spec"]["syncPolicy"] = PRUNING
    app.create(objects=[found])
    eventually(child.is_well, "the child")
    found["spec"]["source"] = {"repoURL": f"{lab.gitea_url}/elsewhere/unreadable.git", "path": "."}

    assert CLAIM in app.create_fails("protected", objects=[found])["msg"]


def rolling(spec):
    """Its own controller then syncs its Applications, whose auto-sync it turns off."""
    steps = [{"matchExpressions": [{"key": "step", "operator": "In", "values": ["first"]}]}]
    template = {**spec["template"], "metadata": {**spec["template"]["metadata"], "labels": {"step": "first"}}}
    return {**spec, "template": template, "strategy": {"type": "RollingSync", "rollingSync": {"steps": steps}}}


def test_a_rolling_set_changes_no_password(lab, app):
    child = OwnChart(lab, f"{app.name}-child", {"password": "$random"}, kind="plain")

    def change():
        module, params = bringing(app, "a set", child.name, {**child.params({})["spec"], "syncPolicy": {}})
        return module, {**params, "spec": rolling(params["spec"])}

    module, params = change()
    ok(module, **params)
    eventually(lambda: (child.live() or {}).get("status", {}).get("history"), "its first sync")

    assert f"{child.name}-auth" in fails("protected", module, **change()[1])["msg"]


@pytest.mark.parametrize("pruned_by", ["template", "templatePatch"])
def test_a_commit_below_a_rolling_set_takes_a_volume_only_when_asked(lab, name, pruned_by):
    repo = Monorepo(lab, name, "set")
    spec = rolling(repo.set_spec())
    if pruned_by == "templatePatch":
        spec["templatePatch"] = json.dumps({"spec": {"syncPolicy": spec["template"]["spec"].pop("syncPolicy")}})
    ok("argocd_applicationset", name=name, spec=spec)
    eventually(lambda: repo.app("a").live()["spec"].get("syncPolicy") != PRUNING, "its auto-sync to be turned off")

    assert CLAIM in repo.refuses("protected", files={"tenants/a/claim.yaml": None})["msg"]
    repo.commit(files={"tenants/a/claim.yaml": None}, delete_volumes=True)

    assert not repo.volume("a")
