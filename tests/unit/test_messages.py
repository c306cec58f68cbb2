"""Advice for each kind of reader, misspelt names, and the summary."""

import re
from pathlib import Path

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.adapter import validated
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.advice import Reader, by_delete, remedy
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import InputError

from ..driver import ROOT, plugin

SKIP = by_delete("Delete with", force=True, remove_finalizers=["a/b"])
DELETE = {"state": "absent", "force": False, "remove_finalizers": []}


@pytest.mark.parametrize(
    ("reader", "text"),
    [
        (Reader(DELETE), "Delete with force: true and remove_finalizers: [a/b]."),
        (Reader({**DELETE, "force": True}, "instance_"), "Delete with instance_remove_finalizers: [a/b]."),
        (Reader({**DELETE, "force": True, "remove_finalizers": ["c/d"]}), "Delete with remove_finalizers: [c/d, a/b]."),
        (Reader({**DELETE, "force": True, "remove_finalizers": ["a/b"]}), ""),
        (
            Reader({**DELETE, "state": "present", "force": True}),
            "Delete with force: true and remove_finalizers: [a/b].",
        ),
    ],
)
def test_advice_names_only_what_its_reader_has_yet_to_set(reader, text):
    assert reader.text(SKIP) == text
    assert bool(reader.options(SKIP)) == bool(text)


def test_advice_names_no_option_that_the_module_lacks():
    assert Reader(DELETE).text(("Look.", remedy("Set", adopt=True))) == "Look."


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"prune": True}, "there is no option prune."),
        ({"instanses": []}, "no option instanses (the nearest is instances)"),
        ({"instances": "```yaml\n- code: a\n```"}, "instances starts with a Markdown fence"),
    ],
)
def test_a_wrong_option_is_named(arguments, words):
    with pytest.raises(InputError) as caught:
        validated(arguments, {"instances": {"type": "list", "elements": "dict"}})
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("instance_forse", "instance_force"),
        ("instance_value", "instance_values"),
        ("instnace_force", "instance_force"),
        ("instance_keep-volumes", "instance_keep_volumes"),
        ("INSTANCE_FORCE", "instance_force"),
        ("instance_delete_keep_volumes", "instance_keep_volumes"),
        ("instance_delete_force", "instance_force"),
        ("instance_force", None),
        ("instance_hosts", None),
        ("instance_delete_result", None),
        ("instance_type", None),
        ("ansible_forks", None),
    ],
)
def test_a_near_miss_of_a_variable(name, meant):
    variables = plugin("plugin_utils._variables").Variables
    warnings = variables(ROOT / "roles/instance_delete/tasks/main.yml").near_misses([name])
    assert warnings == ([f"The variable {name} is not used. Did you mean {meant}?"] if meant else [])
    assert variables("site.yml").near_misses([name]) == []


def test_a_variable_with_another_playbooks_prefix():
    variables = plugin("plugin_utils._variables").Variables(ROOT / "playbooks/fleet_rollout.yml")
    assert variables.near_misses(["fleet_batch", "fleet_values"]) == [
        "The variable fleet_values is not used. Did you mean instance_values?"
    ]


def test_the_summary_counts_the_quiet_and_names_the_rest():
    claim, config = ({"kind": kind, "namespace": "n", "name": "x"} for kind in ("PersistentVolumeClaim", "ConfigMap"))
    results = [
        {"code": "a", "changed": False},
        {"code": "b", "changed": True, "forced": True, "deleted": [claim], "leftovers": [config]},
        {"code": "c", "failed": True, "reason": "protected"},
    ]
    forced, quiet, failed = plugin("filter.summary").summary(results)
    assert forced.startswith("b: forced; deleted 1 object")
    assert forced.endswith("PersistentVolumeClaim n/x; left behind ConfigMap n/x.")
    assert (failed, quiet) == ("c: failed (protected).", "1 unchanged.")


def test_a_failure_is_told_last_in_its_three_parts_and_each_of_several_in_one_line():
    summary, base = plugin("filter.summary").summary, plugin("module_utils._base.waiting")
    held = base.Resource("", "ConfigMap", "n", "x", why="it has a finalizer")
    error = base.Diagnosis([held], advice="Repair it.").error("stalled", "the delete made no progress")
    task = plugin("module_utils._base.task").Task({})
    failure = {**error.details, **plugin("module_utils._base.adapter").failure(task, error, task.reader)}

    assert summary([{"code": "a", "changed": True}], failure) == [
        "a: changed.",
        "The job: failed (stalled).",
        "  What happened: the delete made no progress",
        "  Blocked by: ConfigMap n/x (it has a finalizer)",
        "  Next step: Repair it.",
    ]
    assert summary([{**failure, "code": each} for each in "ab"], failure) == [
        f"{each}: failed (stalled). {failure['msg']}" for each in "ab"
    ]
    assert "left behind" not in summary([{**failure, "code": "a", "leftovers": failure["blockers"]}])[0]


def test_advice_names_force_once():
    advice = plugin("module_utils._base.advice")
    ways = (
        advice.by_delete("To skip, delete with", force=True, remove_finalizers=["x"]),
        advice.by_delete("To give up, delete with", force=True),
    )

    assert advice.ANYONE.text(ways).endswith("[x]. To give up, delete with the same, but without remove_finalizers.")
    assert advice.ANYONE.options(ways)[1] == {"state": "absent", "force": True}


def test_an_object_that_two_applications_share_is_listed_once():
    model = plugin("module_utils._model.outcome")
    one = model.Outcome(deleted=[model.Resource("", "Namespace", "", "shared", "uid")])

    assert len(one.joined(one).result()["deleted"]) == 1


def test_no_variable_in_the_manual_gets_a_warning():
    commands = re.findall(r"gitops\.lifecycle\.(\w+)( .*-e .*)", "".join(map(Path.read_text, ROOT.glob("docs/*.md"))))
    assert len(commands) > 10
    for playbook, rest in commands:
        variables = plugin("plugin_utils._variables").Variables(ROOT / f"playbooks/{playbook}.yml")
        assert variables.near_misses(re.findall(r"-e (\w+)=", rest)) == []
