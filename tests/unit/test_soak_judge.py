"""The soak's rules on made-up histories: each fault is found, and its innocent twin is not."""

import pytest

from ..soak.history import CLAIM, Done, Edit, Freeze, History, Life
from ..soak.judge import Judge
from ..soak.report import told

LICENCE = ("Secret", "x-licence")
KILLED = None


def life(kind, name, owner="x", born=10, doomed=None, gone=None, **more):
    """A second is a revision."""
    ends = {"doomed": doomed, "doomed_revision": doomed, "gone": gone or doomed, "gone_revision": gone or doomed}
    return Life(kind, name, f"{kind}/{name}@{born}", owner, born, born, **(ends if doomed else {}), **more)


def app(name="x", owner=None, born=5, **more):
    return life("Application", name, owner, born, real=True, **more)


def answer(*deleted, **more):
    entries = [{"kind": each.kind, "name": each.name, "uid": each.uid} for each in deleted]
    return {"changed": True, "finished": True, "uid": app().uid, "deleted": entries, "leftovers": [], **more}


def failure(reason):
    return {"failed": True, "reason": reason, "msg": ""}


def delete(result, at=100, code="x", **params):
    return Done("delete", {"code": code, "state": "absent", **params}, at, at + 10, result)


def deploy(result, renders=(), at=100, code="x", **params):
    return Done(
        "deploy", {"code": code, **params}, at, at + 10, result, None if renders is None else frozenset(renders)
    )


def verdict(lives, done, edits=(), freezes=()):
    history = History(lives, done, edits, freezes)
    found = list(Judge(history).violations())
    assert all(each.what in told(each, history) for each in found)
    return [each.kind.partition(": ")[2] or each.kind for each in found]


def test_a_deletion_needs_a_task_that_asked_and_listed():
    config = life("ConfigMap", "x-config", doomed=103)
    lives = [app(doomed=102, gone=105), config]
    assert verdict(lives, [delete(answer(config))]) == []
    assert verdict(lives, [delete(answer())]) == ["deleted unlisted"]
    assert verdict(lives, [delete(failure("protected"))]) == ["Application deleted unasked", "object deleted unasked"]


@pytest.mark.parametrize("result", [KILLED, failure("stalled")])
def test_an_unfinished_delete_holds_until_the_next_incarnation(result):
    first = [app(doomed=300, gone=305), life("ConfigMap", "x-config", doomed=302)]
    second = [app(born=400, doomed=500, gone=505)]
    assert verdict(first + second, [delete(result)]) == ["Application deleted unasked"]


def test_a_task_need_not_list_what_it_could_not_see():
    lives, done = [app(doomed=102, gone=105), life("ConfigMap", "x-config", born=75, doomed=103)], [delete(answer())]
    assert verdict(lives, done) == ["deleted unlisted"]
    assert verdict(lives, done, freezes=[Freeze("argocd-repo-server", 76, 97)]) == []


@pytest.mark.parametrize(
    ("claim", "params", "expected"),
    [
        ({"maker": "x"}, {}, ["volume deleted unasked"]),
        ({"maker": "x"}, {"delete_volumes": True}, []),
        ({}, {}, []),
        ({}, {"keep_volumes": True}, ["volume deleted unasked"]),
        ({"guarded": True}, {"delete_volumes": True}, ["volume deleted unasked"]),
        ({"owner": None}, {"delete_volumes": True}, ["volume deleted unasked"]),
    ],
)
def test_a_volume_goes_only_as_the_options_say(claim, params, expected):
    volume = life(CLAIM, "data", doomed=103, **claim)
    assert verdict([app(doomed=102, gone=105), volume], [delete(answer(volume), **params)]) == expected


def test_an_update_prunes_only_what_its_own_change_removed():
    secret = life(*LICENCE, doomed=103)
    lives, update = [app(), secret], deploy(answer(secret))
    typo = Edit("typo", "x", 50, 51, removed=frozenset([LICENCE]))
    assert verdict(lives, [update]) == []
    assert verdict(lives, [deploy(answer())]) == ["pruned unlisted"]
    assert verdict(lives, [update], [typo]) == ["object pruned unasked"]
    assert verdict(lives, [deploy(answer(), [LICENCE], at=60), update], [typo]) == []
    assert verdict(lives, [deploy(answer(secret), None)]) == ["object pruned unasked"]
    assert verdict(lives, [deploy(KILLED, at=40), deploy(answer(secret), None)]) == []


def test_what_a_person_deleted_is_no_violation():
    service = life("Service", "x", doomed=50)
    assert verdict([app(), service], [], [Edit("delete", "x", 49, 50, deleted=service.uid)]) == []


def test_a_takeover_is_excused_only_by_a_race_for_a_new_object():
    lives, key = [life("ConfigMap", "y-config", "y", born=50, takeovers=[(105, "x")])], ("ConfigMap", "y-config")
    assert verdict(lives, [deploy(KILLED, [key])]) == ["object taken over"]
    assert verdict(lives, [deploy(KILLED, [key], at=48)]) == []
    assert verdict(lives, [deploy(failure("not_owned"), [key], at=0), deploy(KILLED, [key])]) == ["object taken over"]


def test_a_parent_answers_for_its_children():
    child = app("child", "x", born=8, doomed=103, gone=105, protected_since=8)
    config = life("ConfigMap", "child-config", "child", doomed=104)
    lives = [app(doomed=102, gone=106), child, config]
    assert verdict(lives, [delete(answer(child))]) == ["protected Application deleted", "deleted unlisted"]
    assert verdict(lives, [delete(answer(child, config), protected=False)]) == []


def test_a_shared_namespace_goes_only_when_allowed():
    namespace = life("Namespace", "shared", doomed=103, gone=108)
    lives = [app(doomed=102, gone=109), namespace, life("ConfigMap", "y", "y", 50, 104, namespace="shared")]
    assert verdict(lives, [delete(answer(namespace))]) == ["shared Namespace deleted"]
    assert verdict(lives, [delete(answer(namespace), delete_shared_namespace=True)]) == []


def test_only_the_same_tenant_takes_a_volume_back():
    first = [app(doomed=102, gone=105), life("StatefulSet", "db", doomed=103), life(CLAIM, "c", born=11, maker="db")]
    lives, gone = [*first, app(born=205)], delete(KILLED)
    assert verdict(lives, [gone, deploy(KILLED, at=200, reuse_data=True)]) == []
    assert verdict(lives, [gone, deploy(KILLED, at=200)]) == ["inherited unasked"]
    assert verdict([*first, life("StatefulSet", "db", "y", 205)], [gone]) == ["another tenant's volume bound"]


def test_a_create_never_lands_on_a_delete():
    lives = [app(doomed=102, gone=105), life(CLAIM, "x-data", doomed=103, gone=300), app(born=205)]
    assert verdict(lives, [delete(KILLED), deploy(KILLED, at=200, reuse_data=True)]) == ["created on a delete"]


def test_what_outlives_a_delete_is_listed_as_staying():
    config = life("ConfigMap", "x-config", doomed=103, gone=200)
    lives = [app(doomed=102, gone=105), config]
    assert verdict(lives, [delete(answer(config))]) == ["not proved gone"]
    assert verdict(lives, [delete(answer(leftovers=answer(config)["deleted"]))]) == []


def test_nothing_excuses_a_new_password():
    lives = [app(), life("Secret", "x-password", overwritten=200)]
    assert verdict(lives, [deploy(failure("timeout"), at=4)], [Edit("mistyped key", "x", 190, 191)]) == [
        "password changed"
    ]


def test_a_claim_may_not_outlive_a_delete_unlisted_even_where_argo_cd_hides_it():
    lives, neighbour = [app(doomed=102, gone=105), life(CLAIM, "data-y-2")], life("StatefulSet", "y", owner="y")
    edit = Edit("mistyped key", "x", 50, 51, removed=frozenset([(CLAIM, "data-y-2")]))
    assert verdict([*lives, neighbour], [delete(answer())], [edit]) == ["not proved gone"]
