"""What a change would render, which passwords are generated, and what a preview shows of it."""

import dataclasses

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.task import Task
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide import markdown, previews, renderings
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide.comparison import rebased
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.evidence import YES
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.plan import Action, Item, Plan
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.tracking import TRACKING_ID

from .snapshots import TRACKING, application, live, merged, snapshot

APP, MANAGED = application("healthy"), snapshot("healthy").managed
RENDERING = renderings.keyed([each.target.manifest for each in MANAGED], {"destination": {"namespace": "tenants"}})


def changed(name, patch):
    return {key: merged(each, patch) if key[3] == name else each for key, each in RENDERING.items()}


@pytest.mark.parametrize(
    ("patch", "revisions"),
    [
        ({}, {}),
        ({"syncPolicy": None}, {}),
        ({"source": {"targetRevision": "v2"}}, {0: "v2"}),
        ({"source": {"path": "other"}}, None),
        ({"destination": {"namespace": "other"}}, None),
    ],
)
def test_the_real_application_renders_all_that_is_only_another_revision(patch, revisions):
    assert renderings.only_revisions(APP, merged(APP.spec, patch)) == revisions


def test_a_preview_renders_under_the_real_name():
    text = "$ARGOCD_APP_NAME ${ARGOCD_APP_NAME}.yaml $$ARGOCD_APP_NAME $ARGOCD_APP_NAMESPACE"
    helm = {"valueFiles": [text], "values": text, "valuesObject": {"name": text}}
    spec = {"syncPolicy": {"automated": {}}, "sources": [{"repoURL": "a", "helm": helm}, {"repoURL": "b", "path": "."}]}
    first, second = (found := renderings.as_named(spec, APP, "team_shop", []))["sources"]
    filled = "team_shop team_shop.yaml $$ARGOCD_APP_NAME $ARGOCD_APP_NAMESPACE"
    assert first["helm"] == {**helm, "releaseName": "shop", "valueFiles": [filled]}
    assert ("syncPolicy" in found, "helm" in second, renderings.possible_charts(spec)) == (False, False, [{1}])
    (marked,) = renderings.with_marks_of("crm", [live("shop-config").manifest], TRACKING, "shop")
    assert marked["metadata"]["annotations"][TRACKING_ID] == "crm:/ConfigMap:tenants/shop-config"


@pytest.mark.parametrize(
    ("name", "phase", "patch", "needs_sync"),
    [
        ("shop-config", "pre-upgrade", {"data": {"v": "2"}}, True),
        ("shop-config", "pre-upgrade", {}, False),
        ("shop-config", "test", {"data": {"v": "2"}}, False),
        ("shop", "pre-upgrade", {}, True),
    ],
)
def test_a_change_that_reaches_only_a_hook_needs_a_sync(name, phase, patch, needs_sync):
    hook = {"metadata": {"annotations": {"helm.sh/hook": phase}}}
    assert renderings.changes_hooks(changed(name, hook), changed(name, {**hook, **patch})) == needs_sync


def test_what_no_comparison_has_shown_is_not_taken_for_missing():
    unseen = renderings.unknown_to(MANAGED[1:], RENDERING)
    found = renderings.combined(RENDERING, MANAGED[1:], unseen)
    assert [each.key for each in found if each.is_unseen] == unseen == [MANAGED[0].key]
    assert renderings.combined(RENDERING, MANAGED[1:], []) == found[1:]


def shown(rendering=RENDERING, items=(), **task):
    found = previews.of(Task({}, **task), Plan(items), renderings.combined(rendering, MANAGED, []))
    return found, [f"{each['action']} {each['name']}" for each in found["changes"]]


def test_a_preview_shows_only_what_the_change_changes():
    assert markdown.of(shown()[0]) == "Nothing changes in the cluster."
    found, actions = shown(changed("shop-web", {"spec": {"replicas": 3}}))
    lines = [each for each in found["changes"][0]["diff"].splitlines()[2:] if each[0] in "+-"]
    assert (actions, lines, found["alerts"]) == (["update shop-web"], ["-  replicas: 1", "+  replicas: 3"], [])


def test_a_preview_warns_of_data_and_of_what_kubernetes_refuses():
    files = live("shop-files")
    items = [
        Item(files, Action.PRUNE, YES),
        *(Item(files.because(why), Action.KEEP, YES) for why in ("it is data", "")),
    ]
    found, actions = shown(changed("shop-db", {"spec": {"serviceName": "other"}}), items)
    assert actions == ["update shop-db", "delete shop-files", "keep shop-files"]
    assert [each.split()[-1] for each in found["alerts"]] == ["tenants/shop-db.", "data.", "unused.", "data."]


def test_a_preview_has_no_secret_and_no_markup_of_the_users():
    data = {"url": "db://hunter2-hunter2", "text": "\n```\n# Title"}
    text = markdown.of(shown(changed("shop-config", {"data": data}), secrets={"hunter2-hunter2"})[0])
    assert ("hunter2" in text, "Title" in text) == (False, True)
    assert all(line.startswith("    ") for line in text.partition("### Diffs")[2].splitlines()[4:])


def test_a_change_is_made_onto_what_the_server_has_added():
    before, onto = {"ports": [{"port": 1}], "old": 1}, {"ports": [{"port": 1, "protocol": "TCP"}], "old": 1, "ip": "x"}
    assert rebased(before, {"ports": [{"port": 2}]}, onto) == {"ports": [{"port": 2, "protocol": "TCP"}], "ip": "x"}


def test_an_emptied_source_keeps_its_place_and_its_reference():
    chart = {"repoURL": "r", "chart": "web", "targetRevision": "1.*", "helm": {"valueFiles": ["$values/v.yaml"]}}
    values = {"repoURL": "v", "ref": "values"}
    assert renderings.emptied(values) == values
    assert renderings.emptied(chart).keys() == {"repoURL", "chart", "targetRevision", "directory"}


def test_a_spec_can_have_other_revisions_or_earlier_charts():
    spec = {"sources": [{"repoURL": "r", "path": "new", "helm": {"values": "a: 1"}}, {"repoURL": "v", "ref": "values"}]}
    pinned = renderings.at_revisions(spec, ["abc", "def"])
    assert [each["targetRevision"] for each in pinned["sources"]] == ["abc", "def"]
    pinned["sources"][0].update(path="old", helm={})
    assert renderings.with_charts_of(spec, pinned)["sources"] == [
        {**spec["sources"][0], "path": "old", "targetRevision": "abc"},
        spec["sources"][1],
    ]


@pytest.mark.parametrize(("predicted", "differs"), [("shop-preview-1", False), ("shop", False), ("other", True)])
def test_a_previews_own_tracking_label_is_no_change(predicted, differs):
    now, then = (merged(MANAGED[0].normal, {"metadata": {"labels": {"mark": each}}}) for each in ("shop", predicted))
    entry = dataclasses.replace(MANAGED[0], normal=now, predicted=then)

    assert previews.differs(renderings.relabelled(entry, "mark", "shop-preview-1", "shop")) == differs
