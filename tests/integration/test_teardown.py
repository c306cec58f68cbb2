"""Many Applications go at once, and what other tools' deletes have left is found."""

import pytest

from lab.api import HOLD
from lab.processes import eventually

from ..driver import converges, fails, ok, plugin
from ..support import accounts
from .situations import INSTANCE_LABEL, TRACKING_ID, claim_manifest
from .subjects import App, manifest, names, stateful_set, workload

MODULE, ORPHANS = "argocd_teardown", "k8s_orphans_info"


def by_name(result):
    return {each["name"]: each for each in result["applications"]}


@pytest.mark.essential
def test_all_are_checked_first_and_one_that_stalls_holds_up_no_other(lab, name):
    apps, chosen = [App(lab, f"{name}-{each}") for each in "abc"], {"selector": f"batch={name}"}
    for each in apps:
        each.create(labels={"batch": name}, protected=each is apps[2])

    for reason, params in (
        ("invalid_input", {"selector": " ,\r"}),
        ("invalid_input", {**chosen, "older_than": "3"}),
        ("protected", chosen),
    ):
        fails(reason, MODULE, **params)
    assert fails("protected", MODULE, **chosen, protected=False, at_most=2)["suggested_options"] == [{"at_most": 3}]
    assert not ok(MODULE, **chosen, older_than="3d")["changed"]
    assert all(each.is_well() for each in apps)
    apps[0].hold()
    result = by_name(fails("stalled", MODULE, **chosen, protected=False, older_than="0s", stall_timeout=3))

    assert (names(result[apps[0].name]["blockers"]), apps[1].live(), apps[2].live()) == (
        {f"ConfigMap/{name}-a-config"},
        None,
        None,
    )
    assert names(result[apps[1].name]["deleted"]) == {f"ConfigMap/{name}-b-config"}
    assert by_name(
        converges(MODULE, names=[each.name for each in apps], force=True, remove_finalizers=[HOLD], stall_timeout=2)
    )


def test_what_another_needs_for_its_finalizers_or_its_namespace_goes_last(lab, name):
    user, operator, home = (App(lab, f"{name}-{each}") for each in ("user", "operator", "home"))
    rules = [{"apiGroups": [HOLD.partition("/")[0]], "resources": ["*"], "verbs": ["get"]}]
    role = {**manifest("Role", name, rules=rules), "apiVersion": "rbac.authorization.k8s.io/v1"}
    home.create(objects=[manifest("Namespace", name)])
    operator.create(objects=[workload(name), role])
    user.create(objects=[user.config(metadata={"namespace": name, "finalizers": [HOLD]})])
    chosen = {"names": [each.name for each in (home, operator, user)], "delete_volumes": True}

    fails("protected", MODULE, **{**chosen, "names": [home.name]})
    result = by_name(fails("stalled", MODULE, **chosen, stall_timeout=3))
    assert [(result[each.name].get("skipped"), each.is_well()) for each in (home, operator)] == [(True, True)] * 2
    lab.kube.release("ConfigMap", f"{user.name}-config", name)

    assert f"Namespace/{name}" in names(ok(MODULE, **chosen)["deleted"])


def test_what_a_ledger_has_on_record_is_refused(recorded):
    recorded.create()

    fails("not_owned", MODULE, names=[recorded.name])


def test_orphans_are_found_with_their_claims_first_and_nothing_else_is_one(lab, name, namespace, monkeypatch):
    gone, living, kube = App(lab, f"{name}-gone"), App(lab, f"{name}-living"), lab.kube
    place = {"destination": {"name": "in-cluster", "namespace": namespace}}
    gone.create(spec=gone.spec([gone.config(), claim_manifest("files"), stateful_set("db")], **place))
    living.create(spec=living.spec(**place))
    gone.delete_by_another_tool(cascade="false")
    eventually(lambda: not gone.live(), "the Application to go")
    others = {TRACKING_ID: f"{gone.name}:/ConfigMap:{namespace}/theirs", "argocd.argoproj.io/installation-id": "second"}
    kube.create("ConfigMap", "theirs", namespace, {"annotations": others})
    kube.create("ConfigMap", "copy", namespace, {"annotations": {TRACKING_ID: others[TRACKING_ID]}})
    kube.create("ConfigMap", "helms", namespace, {"labels": {INSTANCE_LABEL: gone.name}})
    monkeypatch.setattr(plugin("module_utils._k8s.client"), "PAGE_SIZE", 2)

    found = ok(ORPHANS, namespaces=[namespace])["orphans"]

    assert [(each["name"], each["size"]) for each in found] == [
        ("data-db-0", "1Gi"),
        ("files", "1Gi"),
        (f"{gone.name}-config", None),
        ("db", None),
    ]
    assert {(each["application"], 0 <= each["age"] < 3600) for each in found} == {(gone.name, True)}
    assert [each["used_by"] for each in found] == [["db-0"], [], [], []]
    fails("invalid_input", ORPHANS, namespaces=["a/b"])
    token = accounts.argocd_token(lab, "scoped", f"applications, get, {name}/*")
    fails("forbidden", ORPHANS, argocd_token=token)
