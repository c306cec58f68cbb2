"""The other modules, on Applications that a parent or a set owns."""

import pytest

from ..driver import fails, ok
from .monorepo import OWNERS, Monorepo, as_file
from .situations import CLAIM
from .subjects import names

WAIT = "argocd_wait"


def listed(result):
    return [each["name"] for each in result["applications"]]


def test_the_wait_for_a_set_goes_by_the_newest_commit(lab, name):
    repo = Monorepo(lab, name, "set")

    repo.by_hand(repo.files_of("b"))
    assert listed(ok(WAIT, applicationset=name, wait_timeout=120)) == [f"{name}-a", f"{name}-b"]
    repo.by_hand(repo.without("a"))
    assert (listed(ok(WAIT, applicationset=name, wait_timeout=120)), repo.app("a").live()) == ([f"{name}-b"], None)


def test_a_wait_by_name_ends_at_a_commit_or_a_later_one(lab, name):
    repo = Monorepo(lab, name, "set")
    chosen = {"names": [f"{name}-a"], "wait_timeout": 120}
    unmerged = repo.by_hand({"README.md": "Proposed.\n"}, "proposal")
    wanted = repo.by_hand({"tenants/a/config.yaml": as_file(repo.app("a").config(data={"v": "2"}))})
    repo.by_hand({"README.md": "Later.\n"})

    ok(WAIT, **chosen, revision=wanted[:10])

    assert repo.app("a").object("ConfigMap", "-config")["data"] == {"v": "2"}
    assert "lacks the revision" in fails("stalled", WAIT, **chosen, revision=unmerged, stall_timeout=2)["msg"]
    assert f"{name}-b" in fails("stalled", WAIT, names=[f"{name}-a", f"{name}-b"], stall_timeout=2)["msg"]


@pytest.mark.parametrize("owner", OWNERS)
def test_what_its_owner_would_undo_is_refused_until_that_has_let_go(lab, name, owner):
    repo = Monorepo(lab, name, owner, {"b": None})
    tenant, volume = repo.app("b"), repo.volume("b")
    before = tenant.live()["spec"]

    refusal = fails("not_owned", tenant.module, name=tenant.name, spec={**before, "revisionHistoryLimit": 3})
    tenant.delete_fails("not_owned")
    assert ("argocd_commit" in refusal["msg"], tenant.live()["spec"]) == (True, before)

    repo.let_go_unnoticed("b")
    result = tenant.delete(keep_volumes=True)
    repo.have_owner_look()
    assert (names(result["retained"]), repo.volume("b"), tenant.live()) == ({f"{CLAIM}/{tenant.name}"}, volume, None)


@pytest.mark.parametrize("folder", ["b", "b-1"])
def test_a_set_that_has_let_go_is_not_woken_before_the_volume_is_marked(lab, name, relay, folder):
    """Any write to its Application wakes it. A name that ends in a number has the task look for hidden claims."""
    repo, argocd = Monorepo(lab, name, "set", {folder: None}), relay(lab.argocd_url)
    tenant, volume = repo.app(folder), repo.volume(folder)
    repo.let_go_unnoticed(folder)

    tenant.delete(keep_volumes=True, argocd_url=argocd.url)

    own = [each for each in argocd.requests if f"/applications/{tenant.name}" in each.path]
    assert "/resource?" in next(each.path for each in own if each.writes or "refresh=" in each.path)
    assert repo.volume(folder) == volume
