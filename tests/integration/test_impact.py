"""What merging a revision would do, told before anyone merges it."""

import json

import pytest

from ..driver import fails, ok, playbook, run
from ..support import accounts
from .monorepo import Monorepo, as_file
from .situations import CLAIM, actions
from .subjects import manifest

MODULE = "argocd_impact"
TEMPLATE = json.dumps(manifest("ConfigMap", "{{ .Release.Name }}", data={"colour": "{{ .Values.colour }}"}))


def test_plain_manifests_kustomize_and_helm_are_compared_and_a_branch_shows_only_its_own_change(lab, name, relay):
    chart = {
        "Chart.yaml": "{apiVersion: v2, name: own, version: 1.0.0}",
        "values.yaml": "colour: red\n",
        "templates/c.yaml": TEMPLATE,
    }
    repo = Monorepo(lab, name, "set", {"helm": chart, "idle": None})
    base = {"base/kustomization.yaml": "resources: [c.yaml]\n", "base/c.yaml": as_file(manifest("ConfigMap", name))}
    repo.commit(files={**base, "tenants/overlay/kustomization.yaml": "resources:\n- ../../base\n"})
    secret = manifest("Secret", name, stringData={"token": "Never-Shown-Here"})
    change = {
        "base/c.yaml": as_file(manifest("ConfigMap", name, data={"v": "2"})),
        "tenants/helm/values.yaml": "colour: blue\n",
    }
    repo.by_hand({**change, "tenants/a/config.yaml": None, "tenants/new/secret.yaml": as_file(secret)}, "change")
    head, argocd = repo.commit(files=repo.files_of("later"))["commit"], relay(lab.argocd_url)

    result = ok(MODULE, repo=repo.url, revision="change", argocd_url=argocd.url)

    assert actions(result) == {
        *(f"update ConfigMap/{name}", f"update ConfigMap/{name}-helm", f"delete ConfigMap/{name}-a-config"),
        *(f"create Application/{name}-new", f"create Secret/{name}"),
    }
    assert ("+  colour: blue" in result["markdown"], "Never-Shown-Here" in str(result)) == (True, False)
    assert (result["changed"], repo.head(), repo.own_refs(), repo.app("new").live()) == (False, head, [], None)
    assert not [each for each in argocd.requests if f"{name}-idle" in each.path]


def test_a_merge_that_would_be_refused_fails_with_its_report(lab, name, tmp_path):
    repo = Monorepo(lab, name, "parent", {"b": None})
    middle = repo.child("middle")
    middle["spec"]["destination"]["namespace"] = "argocd"
    files = {"apps/middle.yaml": as_file(middle), "tenants/middle/c.yaml": as_file(repo.child("c"))}
    repo.commit(files={**files, **{path: text for path, text in repo.files_of("c").items() if "apps" not in path}})
    repo.by_hand({"apps/middle.yaml": None}, "drop")
    repo.by_hand({"tenants/a/broken.yaml": "apiVersion: v1\nkind: [\nmetadata:\n"}, "broken")
    repo.by_hand({"README.md": "Theirs.\n"}, "clash")

    refusal = fails("protected", MODULE, repo=repo.url, revision="drop")
    assert actions(refusal) >= {
        f"delete {CLAIM}/{name}-c",
        f"delete Application/{name}-c",
        f"delete Application/{name}-middle",
    }
    assert refusal["markdown"].partition("### Deleted")[2].split()[1] == f"`{CLAIM}"
    assert actions(fails("invalid_input", MODULE, repo=repo.url, revision="broken")) == {
        f"unknown Application/{name}-a"
    }
    fails("not_found", MODULE, repo=repo.url, revision="misspelt")
    asked = {
        "pull_request_repo": repo.url,
        "pull_request_revision": "drop",
        "pull_request_report": str(tmp_path / "report"),
    }
    playbook("pull_request_check", succeeds=False, **asked)
    assert "is refused" in (tmp_path / "report").read_text()
    playbook("pull_request_check", **asked, pull_request_keep_volumes=True)
    assert "### Left behind" in (tmp_path / "report").read_text()
    repo.by_hand({"README.md": "Ours.\n"})
    assert "README.md" in fails("conflict", MODULE, repo=repo.url, revision="clash")["msg"]


@pytest.mark.parametrize("owner", ["set", "parent"])
def test_an_account_that_may_only_read_is_told_what_it_cannot_know(lab, name, owner):
    repo = Monorepo(lab, name, owner)
    token = accounts.argocd_token(
        lab, "scoped", f"applications, get, default/{name}*", f"applicationsets, get, default/{name}*"
    )
    repo.by_hand(
        {**repo.files_of("b"), "tenants/a/config.yaml": as_file(repo.app("a").config(data={"v": "2"}))}, "change"
    )

    result = run(MODULE, repo=repo.url, revision="change", argocd_token=token)

    # What a set that cannot be asked would delete is not known.
    assert result.get("reason") == (None if owner == "parent" else "protected"), result["msg"]
    unknown = f"unknown Application/{name}-b" if owner == "parent" else f"unknown ApplicationSet/{name}"
    assert actions(result) >= {f"update ConfigMap/{name}-a-config", unknown, "unknown Application/*"}
