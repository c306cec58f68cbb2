"""One commit that creates, changes and deletes the Applications which a set or a parent owns."""

import pytest

from lab.kubelet import COMPLETES, UNREADY
from lab.processes import eventually

from ..driver import Job, fails, ok
from .monorepo import OWNERS, Monorepo, as_file
from .situations import (
    CLAIM,
    FORCE,
    claim_manifest,
    claim_uid,
    living_uid,
    tracker_of,
    warnings_of,
)
from .subjects import NAMESPACE, hook, manifest, names, stateful_set, workload

MODULE = "argocd_commit"


@pytest.mark.parametrize("owner", [pytest.param("set", marks=pytest.mark.essential), "parent"])
def test_a_tenant_is_onboarded_changed_and_offboarded(lab, name, owner):
    repo = Monorepo(lab, name, owner)
    tenant, files, first = repo.app("b"), repo.files_of("b"), repo.head()

    assert (repo.commit(files=files, check=True)["changed"], repo.head()) == (True, first)
    assert (repo.commit(files=files)["commit"], tenant.is_well()) == (repo.head(), True)
    assert [repo.commit(files=files, check=check)["changed"] for check in (True, False)] == [False, False]
    repo.commit(edits={"tenants/b/config.yaml": {"data": {"v": "2"}}})
    assert tenant.object("ConfigMap", "-config")["data"] == {"v": "2"}
    assert repo.host.read("tenants/b/config.yaml") == files["tenants/b/config.yaml"].replace('"v": "1"', '"v": "2"')

    assert f"{CLAIM} {NAMESPACE}/{tenant.name}" in repo.refuses("protected", files=repo.without("b"))["msg"]
    result = repo.commit(files=repo.without("b"), delete_volumes=True)

    assert names(result["deleted"]) == {f"{kind}/{tenant.name}" for kind in ("Application", CLAIM)} | {
        f"ConfigMap/{tenant.name}-config"
    }
    assert (tenant.live(), tenant.object(CLAIM), repo.app("a").is_well(), repo.own_refs()) == (None, None, True, [])


@pytest.mark.parametrize("owner", OWNERS)
def test_a_folder_is_renamed_with_its_volume_and_its_pods(lab, name, owner):
    objects = [workload(name), claim_manifest(name), stateful_set(f"{name}-db")]
    repo = Monorepo(lab, name, owner, {"old": {"all.yaml": as_file(*objects)}})
    change = {"moves": {"tenants/old": "tenants/new"}}
    if owner == "parent":
        change["files"] = {"apps/old.yaml": None, "apps/new.yaml": as_file(repo.child("new"))}

    def uids():
        pods = [each for each in lab.kube.list("Pod", NAMESPACE) if each["metadata"]["name"].startswith(name)]
        return {*map(living_uid, pods), claim_uid(lab.kube, name), claim_uid(lab.kube, f"data-{name}-db-0")}

    before = uids()
    assert {"keep_volumes": True} in repo.refuses("protected", **change)["suggested_options"]
    repo.refuses("conflict", **change, delete_volumes=True)
    result = repo.commit(**change, keep_volumes=True)

    claim = lab.kube.get(CLAIM, name, NAMESPACE)
    assert (uids(), repo.app("old").live(), repo.app("new").is_well()) == (before, None, True)
    assert (tracker_of(claim), "helm.sh/resource-policy" in claim["metadata"]["annotations"]) == (f"{name}-new", False)
    assert (names(result["deleted"]), result["retained"]) == ({f"Application/{name}-old"}, [])


def test_a_kept_volume_is_not_inherited_unasked_and_goes_with_delete_volumes(lab, name):
    files = {"db.yaml": as_file(stateful_set(f"{name}-db"))}
    repo, claim = Monorepo(lab, name, "set", {"b": files}), f"data-{name}-db-0"
    volume = claim_uid(lab.kube, claim)

    assert names(repo.commit(files=repo.without("b"))["retained"]) == {f"{CLAIM}/{claim}"}
    repo.refuses("leftovers_present", files=repo.files_of("b", files))
    repo.commit(files=repo.files_of("b", files), reuse_data=True)
    assert claim_uid(lab.kube, claim) == volume

    assert f"{CLAIM}/{claim}" in names(repo.commit(files=repo.without("b"), delete_volumes=True)["deleted"])
    assert lab.kube.get(CLAIM, claim, NAMESPACE) is None


def test_a_claim_that_leaves_its_folder_is_refused_kept_or_deleted(lab, name):
    repo = Monorepo(lab, name, "set", {"b": None})
    volume = repo.volume("a")

    repo.refuses("protected", files={"tenants/a/claim.yaml": None})
    kept = repo.commit(files={"tenants/a/claim.yaml": None}, keep_volumes=True)
    gone = repo.commit(files={"tenants/b/claim.yaml": None}, delete_volumes=True)

    assert (repo.volume("a"), names(kept["retained"])) == (volume, {f"{CLAIM}/{name}-a"})
    assert (repo.volume("b"), names(gone["deleted"])) == (None, {f"{CLAIM}/{name}-b"})


@pytest.mark.parametrize("owner", OWNERS)
def test_the_objects_of_a_child_without_a_finalizer_are_listed(lab, name, owner):
    repo = Monorepo(lab, name, owner, {"b": None}, finalizers=())

    result = repo.commit(files=repo.without("b"))

    assert names(result["retained"]) == {f"{CLAIM}/{name}-b", f"ConfigMap/{name}-b-config"}
    assert (repo.app("b").live(), bool(repo.volume("b"))) == (None, True)


def test_a_stalled_delete_names_its_blocker_and_a_second_run_forces_it(lab, name):
    repo = Monorepo(lab, name, "parent", {"b": None})
    repo.app("b").hold()
    change = {"files": repo.without("b"), "delete_volumes": True}

    stalled = fails("stalled", MODULE, **repo.params(**change, stall_timeout=3))
    forced = repo.commit(**change, **FORCE)

    assert (names(stalled["blockers"]), stalled["commit"]) == ({f"ConfigMap/{name}-b-config"}, repo.head())
    assert (names(forced["leftovers"]), forced["forced"]) == ({f"ConfigMap/{name}-b-config"}, True)
    assert (repo.app("b").live(), repo.own_refs(), repo.commit(**change)["changed"]) == (None, [], False)
    repo.app("b").release()


@pytest.mark.parametrize("moment", ["before its owner has looked", "before its cascade has ended"])
def test_a_killed_job_is_finished_from_its_commit(lab, name, relay, moment):
    repo, argocd = Monorepo(lab, name, "set", {"b": None}), relay(lab.argocd_url)
    change, head = {"files": {**repo.without("b"), **repo.files_of("c")}, "keep_volumes": True}, repo.head()
    volume = repo.volume("b")

    def kill(request):
        if repo.head() != head and ("looked" in moment or not living_uid(repo.app("b").live())):
            job.kill()

    argocd.before = kill
    job = Job(MODULE, **repo.params(**change), argocd_url=argocd.url)
    assert job.result() is None
    if "ended" in moment:
        repo.await_gone("b")
    result = repo.commit(**change)

    assert (f"ConfigMap/{name}-b-config" in names(result["deleted"]), names(result["retained"])) == (
        True,
        {f"{CLAIM}/{name}-b"},
    )
    assert (repo.app("b").live(), repo.volume("b"), repo.app("c").is_well(), repo.own_refs()) == (
        None,
        volume,
        True,
        [],
    )
    assert len(repo.host.subjects()) == 2


def test_a_change_that_reaches_only_a_hook_runs_it(lab, name):
    repo = Monorepo(lab, name, "set")

    repo.commit(files={"tenants/a/job.yaml": as_file(hook(name, "PreSync", {COMPLETES: "true"}))})

    assert lab.kube.get("Job", name, NAMESPACE)


def test_a_reviewed_commit_keeps_its_volume_and_is_proved_after_the_merge(lab, name):
    repo = Monorepo(lab, name, "set", {"b": None})
    change, head, volume = (
        repo.params(files=repo.without("b"), keep_volumes=True, review=True),
        repo.head(),
        repo.volume("b"),
    )

    reviews = [fails("awaiting_approval", MODULE, **change)["review"] for _ in range(2)]
    path = f"/repos/{repo.host.full_name}/pulls"
    (pull,) = lab.gitea.call("GET", path)
    assert (reviews[0] == reviews[1], repo.head(), f"{name}-b" in pull["body"]) == (True, head, True)
    eventually(
        lambda: lab.gitea.call("POST", f"{path}/1/merge", {"Do": "squash"}, allow=[405]) is not None, "the merge"
    )

    assert f"Application/{name}-b" in names(ok(MODULE, **change)["deleted"])
    assert (repo.volume("b"), repo.own_refs(), ok(MODULE, **change)["changed"]) == (volume, [], False)


def test_a_commit_that_does_not_become_healthy_is_rolled_back(lab, name):
    repo = Monorepo(lab, name, "set", {"b": {"web.yaml": as_file(workload(name))}})
    broken, first = as_file(workload(name, pod_annotations={UNREADY: "true"})), repo.head()

    result = fails(
        "stalled", MODULE, **repo.params(files={"tenants/b/web.yaml": broken}, on_failure="rollback", stall_timeout=15)
    )

    assert (result["rolled_back"], repo.app("b").is_well(), repo.own_refs()) == (True, True, []), result["msg"]
    assert (repo.host.git("diff", first, "main"), len(repo.host.subjects())) == ("", 3)


def test_a_set_below_a_parent_is_planned_and_followed(lab, name):
    repo = Monorepo(lab, name, "parent")
    spec = repo.set_spec()
    spec["generators"][0]["git"]["directories"] = [{"path": "more/*"}]
    found = {
        **manifest("Application", f"{name}-set", None, {"namespace": "argocd"}, spec=spec),
        "kind": "ApplicationSet",
    }
    files = {f"more/{each}/claim.yaml": as_file(claim_manifest(f"{name}-{each}")) for each in "xy"}

    repo.commit(files={"apps/set.yaml": as_file(found), **files})
    assert [each["name"] for each in ok("argocd_wait", parent=name)["applications"]] == [
        f"{name}-{each}" for each in ("a", "x", "y")
    ]
    repo.commit(files={"more/x": None}, delete_volumes=True)
    repo.refuses("protected", files={"apps/set.yaml": None})
    volume = repo.volume("y")
    repo.commit(files={"apps/set.yaml": None}, keep_volumes=True)

    assert (repo.volume("x"), repo.app("y").live(), repo.volume("y")) == (None, None, volume)


def test_what_no_auto_sync_deploys_or_prunes_is_said(lab, name):
    repo = Monorepo(lab, name, "parent", {"b": None})
    lab.kube.patch("Application", name, "argocd", {"spec": {"syncPolicy": {"automated": {"prune": False}}}})

    assert names(repo.commit(files=repo.without("b"))["retained"]) == {f"Application/{name}-b"}
    repo.commit(edits={"apps/a.yaml": {"spec": {"syncPolicy": {"automated": None}}}})
    assert f"{name}-a" in warnings_of(repo.commit(files={"tenants/a/claim.yaml": None}))
    assert (bool(repo.volume("a")), bool(repo.volume("b"))) == (True, True)


@pytest.mark.parametrize("host", ["ssh"], indirect=True)
def test_files_are_moved_whole_over_ssh_and_bad_requests_write_nothing(host):
    host.commit({"big/data.bin": "x" * 50_000, "two.yaml": "kind: A\nsize: 1\n---\nkind: B  # kept\nsize: 1\n"})
    params = {"repo": host.url, "message": "Move\n\nGitops-Lifecycle: not ours"}
    wrong = {
        "invalid_input": [
            {},
            {"files": {"../a": ""}},
            {"files": {"big": "x"}},
            {"files": {"a": {"b": 1}}},
            {"edits": {"two.yaml": {"size": 2}}},
            {"moves": {"big": "big/x"}},
        ],
        "not_found": [
            {"edits": {"none.yaml": {"a": 1}}},
            {"moves": {"none": "other"}},
            {"files": {"a": ""}, "branch": "none"},
        ],
        "conflict": [{"moves": {"big": "tenants"}}],
    }
    for reason, requests in wrong.items():
        for each in requests:
            fails(reason, MODULE, **params, **each)

    change = {"moves": {"big/": "large"}, "edits": {"two.yaml": {"kind": "B", "size": 2}}}
    assert [ok(MODULE, **params, **change)["changed"] for _ in range(2)] == [True, False]
    assert (len(host.read("large/data.bin")), host.read("big/data.bin"), len(host.subjects())) == (50_000, None, 3)
    assert host.read("two.yaml") == "kind: A\nsize: 1\n---\nkind: B  # kept\nsize: 2\n"
