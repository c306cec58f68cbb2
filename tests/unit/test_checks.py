"""For each check, a plan that it alone refuses, and its twin that passes."""

import importlib
import itertools

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.clock import parse_time
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.resources import Resource
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.yaml_text import merged
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide import checking, takeover
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide.approval import APPROVAL
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide.checks import (
    cannot_keep,
    comes_back,
    dependants,
    due_for_delete,
    earlier_data,
    frozen,
    in_outage,
    in_use,
    live_cluster,
    moves,
    needed_finalizer,
    other_tenants_data,
    password_changes,
    shared_namespace,
    unapproved,
    unkept_data,
    unproved_leftovers,
    unrendered,
    values_lost,
)
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.application import Application
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.evidence import NO, YES, Cause, unknown, yes
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.freeze import Freeze
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.objects import Owned
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.options import DeleteOptions, WaitOptions
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.plan import (
    NAMED_BY_TASK,
    PROTECTED,
    Action,
    Consent,
    Hazard,
    Item,
    Plan,
    Risk,
)
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.tracking import SYNC_OPTIONS

from ..driver import ROOT
from .snapshots import application, live

UNKNOWN = unknown(Cause.NO_CACHE, "no cache")
APP, VOLUME, CONFIG = application("healthy"), live("shop-files"), live("shop-config")
NAMESPACE = Resource("", "Namespace", "", "tenants")
GUARDED = live("shop-config", metadata={"annotations": {PROTECTED: "true"}})
TO_CONFIRM = live("shop-config", metadata={"annotations": {SYNC_OPTIONS: "Delete=confirm"}})
NOW = "2999-01-01T00:00:00Z"
APPROVED = application("healthy", metadata={"annotations": {APPROVAL: NOW}})
GENERATED = application("healthy", metadata={"ownerReferences": [{"kind": "ApplicationSet", "name": "shops"}]})
EVERYTHING = Consent(frozenset(Hazard))
MAY_BE_ACCEPTED = {
    *(Hazard.PROTECTED, Hazard.DEPENDANTS, Hazard.SHARED_NAMESPACE),
    *(Hazard.UNCLAIMED, Hazard.EARLIER_DATA, Hazard.UNRENDERED, Hazard.TAKES_DATA, Hazard.UNKEPT_DATA),
}


def going(resource, *risks):
    return [Item(resource, Action.DELETE, YES, risks)]


def deleting(app, parent=None):
    owner = parent.as_resource() if parent and comes_back.syncs(parent, app) else None
    return [Item(app.as_resource(), Action.DELETE, NAMED_BY_TASK, (comes_back.risk(app, owner),))]


def taking(resource):
    return [Item(resource, Action.TAKE_OVER, NAMED_BY_TASK)]


def confirming(app):
    return going(TO_CONFIRM, *unapproved.risks(app, TO_CONFIRM, parse_time(NOW), deleting_first=True))


def both(make, harmful, harmless):
    return make(harmful), make(harmless)


def parent(**policy):
    child = {"group": "argoproj.io", "kind": "Application", "namespace": "argocd", "name": "shop"}
    return application(
        "healthy", metadata={"uid": "parent"}, spec={"syncPolicy": {"automated": policy}}, status={"resources": [child]}
    )


# By the name of the check's file: its reason, the items that it refuses, and their twins.
CASES = {
    "not_owned": ("not_owned", *both(lambda owner: [Item(CONFIG, Action.PRUNE, owner)], UNKNOWN, YES)),
    "terminating": ("delete_in_progress", *both(taking, live("shop-config", "held"), CONFIG)),
    "due_for_delete": ("delete_in_progress", [due_for_delete.item(APP, "it is due")], taking(CONFIG)),
    "live_cluster": ("conflict", *both(lambda dead: going(CONFIG, live_cluster.risk(APP.site, dead)), UNKNOWN, YES)),
    "dependants": ("protected", *both(lambda each: going(CONFIG, dependants.risk("shop", each)), ["crm"], [])),
    "protected": ("protected", *both(going, GUARDED, CONFIG)),
    "comes_back": ("not_owned", deleting(APP, parent(selfHeal=False)), deleting(APP, parent(enabled=False))),
    "in_use": ("protected", *both(lambda each: going(CONFIG, in_use.by_applications("it", each)), ["shop"], [])),
    "in_outage": ("protected", [in_outage.item(APP.as_resource())], taking(CONFIG)),
    "takes_data": ("protected", *both(going, VOLUME, CONFIG)),
    "unkept_data": ("protected", going(CONFIG, unkept_data.password(live("shop"))), going(CONFIG)),
    "shared_namespace": (
        "protected",
        *both(lambda uses: going(NAMESPACE, *shared_namespace.risks("shop", "tenants", uses)), [(UNKNOWN, "crm")], []),
    ),
    "unapproved": ("awaiting_approval", *both(confirming, APP, APPROVED)),
    "cannot_keep": ("conflict", going(CONFIG, cannot_keep.risk(Owned(VOLUME), YES)), going(CONFIG)),
    "needed_finalizer": (
        "stalled",
        *both(lambda why: [needed_finalizer.release(CONFIG, "x", needed=why)], "it is", ""),
    ),
    "other_tenants_data": (
        "leftovers_present",
        *both(lambda there: [other_tenants_data.on_record("shop", VOLUME, "crm", there)], UNKNOWN, NO),
    ),
    "unclaimed": ("not_owned", [takeover.item(APP, CONFIG, "", NO, Hazard.UNCLAIMED)], taking(CONFIG)),
    "earlier_data": (
        "leftovers_present",
        *both(lambda there: earlier_data.on_record("shop", [VOLUME], [], there), YES, NO),
    ),
    "unproved_leftovers": (
        "leftovers_present",
        *both(lambda there: unproved_leftovers.found("shop", [CONFIG], there, sweepable=True), UNKNOWN, NO),
    ),
    "values_lost": (
        "not_found",
        *both(lambda has: going(CONFIG, values_lost.risk("shop", "it", has_data=True, has_values=has)), False, True),
    ),
    "moves": ("conflict", *both(lambda same: going(CONFIG, moves.risk(APP, APP, same)), UNKNOWN, YES)),
    "password_changes": (
        "protected",
        *both(lambda keys: password_changes.unheld("shop", keys), {live("shop").key: {"key"}}, {}),
    ),
    "unrendered": ("invalid_input", [unrendered.item(APP.as_resource(), "it fails")], taking(CONFIG)),
    "frozen": (
        "sync_window",
        *both(lambda closed: [frozen.item(APP, Freeze(closed), WaitOptions(), "")], yes("a window"), NO),
    ),
}


def reasons(items, **fields):
    return [each.reason for each in checking.refusals(Plan(items, **fields))]


def test_each_file_has_a_check_a_hazard_and_a_case():
    files = {path.stem for path in ROOT.glob("plugins/module_utils/_decide/checks/[a-z]*.py")} - {"base"}
    assert files == CASES.keys()
    assert sorted(each.hazard.value for each in checking.CHECKS) == [each.value for each in Hazard]
    assert len(Hazard) == len(files)


@pytest.mark.parametrize("name", CASES)
def test_a_check_refuses_its_case_and_no_other_check_would(name, monkeypatch):
    reason, harmful, harmless = CASES[name]
    deleting = {"consent": Consent() if name == "takes_data" else DeleteOptions().consent}
    assert (reasons(harmful, **deleting), reasons(harmless, **deleting)) == ([reason], [])
    own = importlib.import_module(f"{checking.__package__}.checks.{name}").CHECK
    monkeypatch.setattr(checking, "CHECKS", [each for each in checking.CHECKS if each is not own])
    assert reasons(harmful, **deleting) == []


def test_only_what_is_proved_ours_is_destroyed_whatever_the_task_allows():
    for action, owner in itertools.product(Action, [YES, NO, UNKNOWN]):
        harmless = action in (Action.KEEP, Action.CREATE) or owner == YES
        assert reasons([Item(VOLUME, action, owner)], consent=EVERYTHING) == ([] if harmless else ["not_owned"])


def test_a_hazard_refuses_unless_it_is_ruled_out_or_accepted_by_its_own_option():
    for action, hazard, evidence, accepted in itertools.product(Action, Hazard, [YES, NO, UNKNOWN], [None, *Hazard]):
        passes = evidence == NO or (accepted is hazard and hazard in MAY_BE_ACCEPTED)
        found = reasons(
            [Item(CONFIG, action, NAMED_BY_TASK, (Risk(hazard, evidence),))], consent=Consent(frozenset([accepted]))
        )
        assert len(found) == (not passes), (action, hazard, evidence, accepted)


@pytest.mark.parametrize(
    "item",
    [
        Item(NAMESPACE, Action.PRUNE, YES),
        Item(APP.as_resource(), Action.DELETE, NAMED_BY_TASK),
        Item(Resource(*APP.as_resource().key), Action.PRUNE, YES),
        Item(CONFIG, Action.TAKE_OVER, YES),
    ],
    ids=["who shares it", "whether it comes back", "whether it is protected", "whose it is"],
)
def test_a_planner_that_forgets_to_look_gets_a_refusal(item):
    (refusal,) = checking.refusals(Plan([item], consent=DeleteOptions().consent))
    assert refusal.what.startswith("nothing shows")


def test_a_set_would_bring_its_application_back():
    risk = comes_back.risk(GENERATED, Resource("argoproj.io", "ApplicationSet", "argocd", GENERATED.owning_set))

    assert "the ApplicationSet shops, which would bring it back" in risk.evidence.detail


def owner(kind, **spec):
    return Resource("argoproj.io", kind, "argocd", "shops", manifest={"spec": spec})


RESPECTED = {"syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]}}
IGNORED = [{"kind": "Application", "jsonPointers": ["/spec/revisionHistoryLimit"]}]


@pytest.mark.parametrize(
    ("found", "change", "is_undone"),
    [
        (owner("Application"), {"spec": {"revisionHistoryLimit": 3}}, True),
        (owner("Application"), {"metadata": {"labels": {"a": "b"}}}, False),
        (owner("Application", ignoreDifferences=IGNORED), {"spec": {"revisionHistoryLimit": 3}}, True),
        (owner("Application", ignoreDifferences=IGNORED, **RESPECTED), {"spec": {"revisionHistoryLimit": 3}}, False),
        (owner("ApplicationSet"), {"metadata": {"labels": {"a": "b"}}}, True),
        (owner("ApplicationSet", ignoreApplicationDifferences=IGNORED), {"spec": {"revisionHistoryLimit": 3}}, False),
        (owner("ApplicationSet", ignoreApplicationDifferences=IGNORED), {"spec": {"project": "other"}}, True),
        (
            owner("ApplicationSet", ignoreApplicationDifferences=[{"jqPathExpressions": [".spec"]}]),
            {"spec": {"project": "b"}},
            False,
        ),
    ],
)
def test_an_owner_undoes_what_it_does_not_ignore(found, change, is_undone):
    assert comes_back.undoes(found, APP, Application(merged(APP.raw, change))) == is_undone


def test_a_delete_that_has_begun_is_past_refusing():
    assert reasons([Item(GUARDED, Action.DELETE, YES, has_begun=True)]) == []


def test_what_is_on_record_is_named_before_what_is_terminating():
    items = unproved_leftovers.found("shop", [live("shop-config", "held")], YES, sweepable=True)
    assert reasons(items) == ["leftovers_present", "delete_in_progress"]


def test_a_record_that_cannot_be_read_may_hold_the_volume():
    assert reasons([other_tenants_data.in_doubt("shop", VOLUME, UNKNOWN)], consent=EVERYTHING) == ["leftovers_present"]


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize("names", [[], ["other"], ["lab.example/hold"]])
def test_a_needed_finalizer_goes_only_by_its_name_and_only_with_force(force, names):
    held = live("shop-config", "held")
    items = needed_finalizer.named_releases([held, CONFIG], ["lab.example/hold", "other"])
    assert needed_finalizer.released(items, held) == ["lab.example/hold"]
    consent = DeleteOptions(force=force, remove_finalizers=names, protected=False).consent
    assert reasons(items, consent=consent) == ([] if force and names == ["lab.example/hold"] else ["stalled"])


def test_argo_cd_is_left_to_hold_what_it_has_flagged():
    flagged = application("healthy", status={"resources": [{**APP.resources[0], "requiresDeletionConfirmation": True}]})
    assert unapproved.risks(flagged, TO_CONFIRM, 0, deleting_first=False) == []
    assert len(unapproved.risks(APP, TO_CONFIRM, 0, deleting_first=False)) == 1
