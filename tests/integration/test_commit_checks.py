"""What a commit is refused for, and what a rival may do to its plan."""

import pytest

from lab.api import HOLD
from lab.processes import eventually

from ..driver import ok
from .monorepo import CHART, Monorepo, as_file
from .situations import (
    is_at_least,
    own_project,
    secret_data,
)
from .subjects import App, Progress, is_terminating, uid


@pytest.mark.parametrize("owner", ["set", pytest.param("parent", marks=pytest.mark.essential)])
def test_a_file_does_not_come_back_during_its_cascade(lab, name, owner, later):
    repo = Monorepo(lab, name, owner, {"b": None})
    tenant, progress = repo.app("b"), Progress()
    old = uid(tenant.live())
    tenant.hold()
    repo.by_hand(repo.without("b"))
    repo.have_owner_look()
    tenant.await_held()

    assert HOLD in repo.refuses("delete_in_progress", files=repo.files_of("b"))["msg"]
    waiting = later(repo.commit, files=repo.files_of("b"), if_deleting="wait", report=progress)
    progress.shows("waiting for the delete")
    tenant.release()
    waiting.result()

    assert (tenant.is_well(), uid(tenant.live()) != old, bool(repo.volume("b"))) == (True, True, True)


def test_a_cascade_that_ends_during_the_plan_is_no_conflict(lab, name, relay):
    repo, argocd = Monorepo(lab, name, "parent", {"b": None}), relay(lab.argocd_url)
    tenant = repo.app("b")
    tenant.hold()
    repo.by_hand(repo.without("b"))
    repo.have_owner_look()
    tenant.await_held()

    def let_it_end(request):
        if (
            request.path.partition("?")[0].endswith("/applications")
            and not request.writes
            and is_terminating(tenant.live())
        ):
            tenant.release()
            repo.await_gone("b")
            repo.have_owner_look()

    argocd.after = let_it_end
    repo.commit(files=repo.files_of("b"), argocd_url=argocd.url)

    assert tenant.is_well()


def test_an_object_does_not_come_back_while_it_is_being_deleted(lab, name):
    repo = Monorepo(lab, name, "set")
    repo.app("a").hold()
    repo.by_hand({"tenants/a/config.yaml": None})
    repo.app("a").refresh()
    repo.app("a").await_held()

    repo.refuses("delete_in_progress", files=repo.files_of("a"))
    repo.app("a").release()


def test_a_rivals_commit_is_planned_again_and_never_overwritten(lab, name, relay):
    repo, argocd = Monorepo(lab, name, "set", None), relay(lab.argocd_url)

    rivals = [{"NOTES.md": "Theirs.\n"}]

    def race(request):
        if rivals and "/manifests" in request.path:
            repo.by_hand(rivals.pop())

    argocd.before = race
    repo.commit(edits={"tenants/a/config.yaml": {"data": {"v": "2"}}}, argocd_url=argocd.url)
    assert (repo.host.read("NOTES.md"), repo.app("a").object("ConfigMap", "-config")["data"]) == (
        "Theirs.\n",
        {"v": "2"},
    )


@pytest.mark.parametrize("owner", ["set", "parent"])
def test_a_plan_that_a_rival_has_outdated_refuses_nothing(lab, name, relay, owner):
    """At the old head, the tenant that has just left would seem to come back, and to take its kept volume."""
    repo, argocd = Monorepo(lab, name, owner, {"b": None}), relay(lab.argocd_url)
    rivals, volume = [repo.without("a")], repo.volume("a")

    def race(request):
        if rivals and request.path.partition("?")[0].endswith("/applications"):
            repo.commit(files=rivals.pop(), keep_volumes=True)

    argocd.before = race

    repo.commit(files=repo.files_of("new"), argocd_url=argocd.url)

    assert (repo.app("new").is_well(), repo.app("a").live(), repo.volume("a")) == (True, None, volume)
    repo.by_hand(repo.files_of("next"), "next")
    rivals.append(repo.without("b"))
    assert ok("argocd_impact", repo=repo.url, revision="next", argocd_url=argocd.url)["changes"]


def test_a_commit_that_does_not_render_or_takes_a_neighbours_object_is_refused(lab, name):
    repo = Monorepo(lab, name, "set", {"b": None})

    assert (
        f"{name}-a"
        in repo.refuses("invalid_input", files={"tenants/a/broken.yaml": "apiVersion: v1\nkind: [\nmetadata:\n"})["msg"]
    )
    for path in ("tenants/a/theirs.yaml", "tenants/new/theirs.yaml"):
        assert f"{name}-b" in repo.refuses("not_owned", files={path: as_file(repo.app("b").config())})["msg"]


def test_a_commit_gives_no_new_object_to_two_applications(lab, name):
    repo = Monorepo(lab, name, "set", {"b": None})
    shared = as_file(repo.app("b").config("-shared"))

    for pair in (("a", "b"), ("a", "new"), ("new", "newer")):
        refusal = repo.refuses("not_owned", files={f"tenants/{each}/shared.yaml": shared for each in pair})

        assert all(f"{name}-{each}" in refusal["msg"] for each in pair)


def test_no_commit_changes_a_generated_password(lab, name):
    repo = Monorepo(lab, name, "parent", {"b": CHART})
    before = secret_data(repo.app("b").object("Secret"))

    assert "ignoreDifferences" in repo.refuses("protected", files={"README.md": "Any commit renders it anew.\n"})["msg"]
    held = {"kind": "Secret", "jsonPointers": ["/data/password"]}
    cure = {"spec": {"ignoreDifferences": [held], "syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]}}}
    repo.commit(edits={"apps/b.yaml": cure})
    repo.commit(files={"tenants/b/templates/more.yaml": as_file(repo.app("b").config())})

    assert (secret_data(repo.app("b").object("Secret")), bool(repo.app("b").object("ConfigMap", "-config"))) == (
        before,
        True,
    )


def test_a_set_that_argo_cd_cannot_predict_loses_no_volume_and_nothing_protected(lab, name, monkeypatch):
    if is_at_least(lab, 2, 13):
        pytest.skip("this Argo CD tells what a set generates")
    monkeypatch.setattr(Monorepo, "needs_generated_sets", False)
    repo = Monorepo(lab, name, "set", {"b": None}, annotations={"gitops.lifecycle/protected": "true"})

    assert "takes Argo CD 2.13" in repo.refuses("protected", files=repo.without("b"), protected=False)["msg"]
    assert "the protected" in repo.refuses("protected", files=repo.without("b"), delete_volumes=True)["msg"]

    repo.commit(edits={"tenants/a/config.yaml": {"data": {"v": "2"}}})
    assert repo.app("a").object("ConfigMap", "-config")["data"] == {"v": "2"}


def test_a_change_freeze_holds(lab, name):
    repo = Monorepo(lab, name, "set", project=own_project(App(lab, name)))
    tenant, change = repo.app("a"), {"edits": {"tenants/a/config.yaml": {"data": {"v": "2"}}}}
    window = {"kind": "deny", "schedule": "* * * * *", "duration": "1h", "applications": ["*"], "manualSync": True}
    lab.kube.patch("AppProject", name, "argocd", {"spec": {"syncWindows": [window]}})
    eventually(
        lambda: lab.argocd.call("GET", f"/applications/{tenant.name}/syncwindows").get("activeWindows"), "the window"
    )

    repo.refuses("sync_window", **change)
    repo.commit(**change, if_frozen="override")

    assert tenant.object("ConfigMap", "-config")["data"] == {"v": "2"}
