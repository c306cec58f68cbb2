"""A commit reaches an owner and what it owns in any order, and its plan must hold for each."""

import json

import pytest

from lab.processes import eventually

from ..driver import ok, plugin
from .monorepo import Monorepo, as_file
from .situations import CLAIM, POST_DELETE, SYNC_OPTIONS, await_finalizer, claim_manifest, claim_uid, living_uid
from .subjects import NAMESPACE, App, Progress, hook, manifest, workload


@pytest.mark.parametrize("automated", [{"prune": False}, None, "its parent has none"], ids=str)
def test_a_child_that_may_see_the_commit_before_its_new_spec_keeps_its_volume(lab, name, automated):
    repo, change = Monorepo(lab, name, "parent"), {"syncPolicy": {"automated": automated}}
    if isinstance(automated, str):
        lab.kube.patch("Application", name, "argocd", {"spec": {"syncPolicy": None}})
        change = {"revisionHistoryLimit": 3}

    assert (
        CLAIM
        in repo.refuses("protected", files={"tenants/a/claim.yaml": None}, edits={"apps/a.yaml": {"spec": change}})[
            "msg"
        ]
    )


def test_a_root_that_manages_itself_is_planned_with_its_new_spec_and_does_not_prune_itself(lab, name):
    repo = Monorepo(lab, name, "parent")

    def root(path):
        return as_file(manifest("Application", name, None, {"namespace": "argocd"}, spec=repo.spec(path, "argocd")))

    repo.commit(files={"apps/root.yaml": root("apps")}, adopt=True)

    assert (
        CLAIM
        in repo.refuses("protected", files={"apps/root.yaml": root("next"), "next/root.yaml": root("next")})["msg"]
    )
    assert "itself" in repo.refuses("invalid_input", files={"apps/root.yaml": None})["msg"]


def test_a_tenant_that_looks_before_its_set_does_not_prune_what_is_kept(lab, name, relay):
    repo, tenant, argocd = Monorepo(lab, name, "set"), App(lab, f"{name}-b"), relay(lab.argocd_url)
    claim = json.dumps(claim_manifest("{{ .Release.Name }}"))
    chart = {
        "Chart.yaml": "{apiVersion: v2, name: own, version: 1.0.0}",
        "templates/c.yaml": json.dumps(tenant.config()),
    }
    chart["templates/claim.yaml"] = f"{{{{ if .Values.persistence }}}}\n{claim}\n{{{{ end }}}}"
    repo.by_hand({**{f"chart/{path}": text for path, text in chart.items()}, "more/b/values.yaml": "persistence: true"})
    spec = repo.set_spec()
    spec["generators"][0]["git"]["directories"] = [{"path": "more/*"}]
    spec["template"]["spec"]["source"].update(
        path="chart", helm={"valueFiles": ["/{{path}}/values.yaml"], "ignoreMissingValueFiles": True}
    )
    ok("argocd_applicationset", name=f"{name}-more", spec=spec, wait=False)
    ok("argocd_wait", applicationset=f"{name}-more")
    volume, head, looks = repo.volume("b"), repo.head(), [tenant]

    def look_first(request):
        if repo.head() != head and looks:
            looks.pop().refresh()
            ok("argocd_wait", names=[tenant.name], wait_timeout=60)

    argocd.before = look_first
    repo.commit(files={"more/b": None}, keep_volumes=True, argocd_url=argocd.url)

    assert (looks, tenant.live(), repo.volume("b")) == ([], None, volume)


def test_a_delete_hook_is_not_robbed_of_its_source(lab, name):
    repo = Monorepo(
        lab, name, "set", {"b": {"all.yaml": as_file(manifest("ConfigMap", name), hook(name, "PostDelete"))}}
    )
    await_finalizer(repo.app("b"), POST_DELETE)

    for change in ({"files": repo.without("b")}, {"moves": {"tenants/b": "tenants/c"}}):
        assert "delete hook" in repo.refuses("conflict", **change)["msg"]


@pytest.mark.parametrize("owner", ["set", "parent"])
def test_a_stuck_delete_does_not_hold_up_another_tenants_commit(lab, name, owner):
    repo = Monorepo(lab, name, owner, {"b": None})
    repo.app("b").hold()
    repo.by_hand(repo.without("b"))
    repo.have_owner_look()
    repo.app("b").await_held()

    result = repo.commit(files=repo.files_of("c"), stall_timeout=60)

    assert (result["deleted"], repo.app("c").is_well()) == ([], True)
    repo.app("b").release()


def test_objects_move_between_two_applications_as_they_are(lab, name):
    moving = as_file(workload(name), manifest("Namespace", name))
    repo = Monorepo(lab, name, "set", {"b": {"stays.yaml": as_file(manifest("ConfigMap", name)), "moves.yaml": moving}})

    def live():
        return lab.kube.get("Deployment", name, NAMESPACE), lab.kube.get("Namespace", name)

    before = [*map(living_uid, live())]
    result = repo.commit(moves={"tenants/b/moves.yaml": "tenants/a/moves.yaml"})

    assert ([*map(living_uid, live())], result["deleted"], result["retained"]) == (before, [], [])
    assert not [each for each in live() if SYNC_OPTIONS in each["metadata"]["annotations"]]


def test_a_volume_that_moves_between_two_applications_is_not_taken_for_lost(lab, name):
    files = {"stays.yaml": as_file(manifest("ConfigMap", name)), "moves.yaml": as_file(claim_manifest(name))}
    repo = Monorepo(lab, name, "set", {"b": files})
    before = claim_uid(lab.kube, name)

    result = repo.commit(moves={"tenants/b/moves.yaml": "tenants/a/moves.yaml"}, keep_volumes=True)

    assert (claim_uid(lab.kube, name), result["deleted"]) == (before, [])


def test_a_change_of_only_the_labels_that_a_set_gives_takes_effect(lab, name):
    repo = Monorepo(lab, name, "set")
    repo.by_hand(
        {"configs/b.yaml": "tier: gold", **{f"more/{path}": text for path, text in repo.files_of("b").items()}}
    )
    generator = {"git": {"repoURL": repo.url, "revision": "main", "files": [{"path": "configs/*.yaml"}]}}
    template = {"metadata": {"name": f"{name}-b", "labels": {"tier": "{{tier}}"}}, "spec": repo.spec("more/tenants/b")}
    ok("argocd_applicationset", name=f"{name}-more", spec={"generators": [generator], "template": template}, wait=False)
    ok("argocd_wait", applicationset=f"{name}-more")

    repo.commit(edits={"configs/b.yaml": {"tier": "silver"}})

    assert repo.app("b").live()["metadata"]["labels"] == {"tier": "silver"}


@pytest.mark.parametrize("owner", ["set", "parent"])
@pytest.mark.parametrize("options", [{}, {"keep_volumes": True}, {"delete_volumes": True}, {"preview": True}], ids=str)
def test_an_earlier_commits_delete_is_left_to_its_owner(lab, name, later, owner, options):
    repo, progress = Monorepo(lab, name, owner, {"b": None}), Progress()
    repo.let_go_unnoticed("b")

    onboarding = later(repo.commit, files=repo.files_of("c"), report=progress, **options)
    eventually(lambda: onboarding.done() or f"{name}-b" in str(progress), "the task to see it")
    assert not onboarding.done() or onboarding.result()
    assert living_uid(repo.app("b").live())
    repo.have_owner_look()

    result = onboarding.result()
    assert [each for each in result["plan"] if f"{name}-b" in each["name"] and each["uid"]] == []
    assert result.get("deleted", []) + result.get("retained", []) == []
    eventually(lambda: not repo.volume("b"), "its volume to go")


def test_an_earlier_commits_prune_is_no_part_of_a_pull_request(lab, name, later):
    repo, progress = Monorepo(lab, name, "parent"), Progress()
    repo.by_hand({"tenants/a/claim.yaml": None})
    repo.by_hand({"tenants/a/config.yaml": as_file(repo.app("a").config(data={"v": "2"}))}, "change")

    checking = later(ok, "argocd_impact", repo=repo.url, revision="change", report=progress)
    eventually(lambda: checking.done() or CLAIM in str(progress), "the task to see it")
    repo.app("a").refresh()

    assert [each["kind"] for each in checking.result()["changes"] if each["action"] == "update"] == ["ConfigMap"]


@pytest.mark.parametrize("owner", ["set", "parent"])
def test_a_delete_that_only_this_commit_would_start_is_checked(lab, name, owner):
    repo = Monorepo(lab, name, owner, {"b": None})
    repo.let_go_unnoticed("b")

    assert f"{name}-b" in repo.refuses("protected", files=repo.files_of("c"), stall_timeout=1)["msg"]


@pytest.mark.parametrize("owner", ["set", "parent"])
def test_a_commit_that_takes_a_removal_back_in_time_does_not_wait_for_it(lab, name, owner):
    repo = Monorepo(lab, name, owner, {"b": None})
    volume = repo.volume("b")
    repo.let_go_unnoticed("b")

    repo.commit(files=repo.files_of("b"), wait_timeout=100)

    assert repo.volume("b") == volume


def once(action, when):
    """Make a hook for a relay."""
    due = [action]
    return lambda request: due.pop()() if due and when(request) else None


def lists(request):
    return request.path.partition("?")[0].endswith("/applications") and not request.writes


@pytest.mark.parametrize("owner", ["set", "parent"])
def test_an_earlier_commits_delete_that_begins_just_after_the_list_refuses_nothing(lab, name, relay, owner):
    repo, argocd = Monorepo(lab, name, owner, {"b": None}), relay(lab.argocd_url)
    repo.app("b").hold()
    repo.let_go_unnoticed("b")
    argocd.after = once(lambda: (repo.have_owner_look(), repo.app("b").await_held()), lists)

    result = repo.commit(files=repo.files_of("c"), argocd_url=argocd.url)

    assert (result["deleted"], repo.app("c").is_well()) == ([], True)
    repo.app("b").release()


def test_a_tenant_that_goes_while_a_commit_marks_it_is_no_conflict(lab, name, relay, monkeypatch):
    # The mark is held back for as long as a whole commit takes.
    monkeypatch.setattr(plugin("module_utils._argocd.client"), "DESTINATION_SECONDS", 240)
    repo, argocd = Monorepo(lab, name, "set", {"b": None}), relay(lab.argocd_url)
    volume = repo.volume("a")

    def be_quicker():
        repo.commit(files=repo.without("a"), keep_volumes=True)

    argocd.before = once(be_quicker, lambda request: request.writes and f"/{name}-a/resource" in request.path)
    repo.commit(files=repo.without("a"), keep_volumes=True, argocd_url=argocd.url)

    assert (repo.app("a").live(), repo.volume("a")) == (None, volume)


@pytest.mark.parametrize("owner", ["set", "parent"])
def test_a_tenant_that_a_rival_has_just_added_is_not_marked_as_leaving(lab, name, relay, owner):
    repo, argocd = Monorepo(lab, name, owner, {"b": None}), relay(lab.argocd_url)
    argocd.before = once(lambda: repo.commit(files=repo.files_of("c")), lists)

    repo.commit(files=repo.without("b"), keep_volumes=True, argocd_url=argocd.url)

    assert [each.path for each in argocd.requests if each.writes and f"/{name}-c" in each.path] == []


@pytest.mark.parametrize("owner", ["set", "parent"])
@pytest.mark.parametrize("task", ["preview", "impact"])
def test_a_rivals_new_tenant_is_not_shown_as_leaving(lab, name, relay, owner, task):
    repo, argocd = Monorepo(lab, name, owner, {"b": None}), relay(lab.argocd_url)
    params = {"keep_volumes": True, "argocd_url": argocd.url}
    repo.by_hand(repo.without("b"), "change")

    argocd.before = once(lambda: repo.commit(files=repo.files_of("c")), lists)
    if task == "preview":
        result = repo.commit(files=repo.without("b"), preview=True, **params)
    else:
        result = ok("argocd_impact", repo=repo.url, revision="change", **params)

    assert [each["name"] for each in result["applications"] if each["action"] == "delete"] == [f"{name}-b"]


@pytest.mark.parametrize("owner", ["set", "parent"])
def test_a_tenant_that_an_earlier_commit_brings_is_checked_only_if_this_one_changes_it(lab, name, owner):
    repo = Monorepo(lab, name, owner, {"b": None})
    repo.commit(files=repo.without("b"), keep_volumes=True)
    repo.let_settle("a")
    repo.by_hand(repo.files_of("b"))

    repo.refuses("leftovers_present", files={**repo.files_of("c"), "tenants/b/notes.txt": "It is back.\n"})
    result = repo.commit(files=repo.files_of("c"))

    assert (result["inherited"], repo.app("c").is_well()) == ([], True)


def test_a_tenant_below_a_parent_that_an_earlier_commit_brings_is_checked(lab, name):
    repo = Monorepo(lab, name, "parent", {"b": None})
    repo.commit(files=repo.without("b"), keep_volumes=True)
    middle = manifest("Application", f"{name}-middle", None, {"namespace": "argocd"}, spec=repo.spec("more", "argocd"))
    back = repo.files_of("b")
    repo.by_hand({"apps/middle.yaml": as_file(middle), "more/b.yaml": back.pop("apps/b.yaml")})

    assert f"{name}-b" in repo.refuses("leftovers_present", files={**repo.files_of("c"), **back})["msg"]
