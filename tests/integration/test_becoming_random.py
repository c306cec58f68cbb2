"""A password that was fixed, or made by hand, is not replaced by one that the new source makes at random."""

import pytest

from ..driver import fails, ok
from ..support.git_hosts import OnGitea
from .children import as_child
from .habitual import OwnChart, in_kubernetes_only
from .monorepo import CHART, OWNERS, Monorepo, as_file
from .situations import claim_manifest
from .subjects import NAMESPACE, manifest

pytestmark = in_kubernetes_only
PASSWORD = {"password": "Zml4ZWQ="}


def plain_files(name):
    return {"all.yaml": as_file(claim_manifest(name), manifest("Secret", name, data=PASSWORD))}


def in_folder(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


@pytest.mark.parametrize("way", ["itself", "a parent"])
def test_plain_manifests_do_not_give_way_to_a_chart_that_generates_it(lab, app, way):
    name = app.name if way == "itself" else f"{app.name}-child"
    repo = OnGitea(lab, f"{app.name}-source", {**in_folder("plain", plain_files(name)), **in_folder("chart", CHART)})

    def having(path):
        spec = app.spec(source={"repoURL": repo.url, "path": path})
        return {"spec": spec} if way == "itself" else {"objects": [as_child(name, spec)]}

    app.create(**having("plain"))
    ok("argocd_wait", names=[name], wait_timeout=240)

    assert f"password of Secret {NAMESPACE}/{name}" in app.create_fails("protected", **having("chart"))["msg"]

    assert lab.kube.get("Secret", name, NAMESPACE)["data"] == PASSWORD


@pytest.mark.parametrize("owner", OWNERS)
def test_no_commit_turns_their_folder_into_such_a_chart(lab, name, owner):
    repo = Monorepo(lab, name, owner, {"b": plain_files(f"{name}-b")})

    refusal = repo.refuses("protected", files={"tenants/b/all.yaml": None, **in_folder("tenants/b", CHART)})

    assert f"password of Secret {NAMESPACE}/{name}-b" in refusal["msg"]


def test_a_commit_changes_a_password_in_plain_manifests(lab, name):
    repo = Monorepo(lab, name, "parent", {"b": plain_files(f"{name}-b")})

    repo.commit(files={"tenants/b/all.yaml": plain_files(f"{name}-b")["all.yaml"].replace("Zml4ZWQ=", "b3RoZXI=")})

    assert repo.app("b").object("Secret")["data"] == {"password": "b3RoZXI="}


@pytest.mark.parametrize("kind", ["instance", "plain", "plain, with a hold"])
def test_a_re_create_does_not_begin_if_the_values_no_longer_give_it(lab, name, kind):
    """The delete goes by the old values, by which nothing needs keeping."""
    tenant = OwnChart(lab, name, {"password": ".Values.password | default $random"}, kind=kind.partition(",")[0])
    if "hold" in kind:
        tenant.spec["ignoreDifferences"] = [{"kind": "Secret", "jsonPointers": ["/data", "/stringData"]}]
        tenant.spec["syncPolicy"]["syncOptions"] = ["RespectIgnoreDifferences=true"]
    ok(tenant.module, **tenant.params({"password": "given-password"}))
    asked = {"preflight": True, "reuse_data": True}

    assert f"{name}-auth/password" in fails("protected", tenant.module, **tenant.params({}), **asked)["msg"]

    ok(tenant.module, **tenant.params({}), **asked, rotate_secrets=[f"{name}-auth/password"])
    ok(tenant.module, **tenant.params({"password": "given-password"}), **asked)


@pytest.mark.parametrize("source", ["plain manifests", "a chart"])
@pytest.mark.parametrize("key", ["password", "another"])
def test_one_that_someone_has_put_into_a_secret_of_the_source_stays_with_the_volume(lab, app, source, key):
    chart = {"Chart.yaml": CHART["Chart.yaml"], **in_folder("templates", plain_files(app.name))}
    repo = OnGitea(lab, f"{app.name}-source", chart if source == "a chart" else plain_files(app.name))
    app.create(spec=app.spec(source={"repoURL": repo.url, "path": "."}, syncPolicy={"automated": {}}))
    lab.kube.patch("Secret", app.name, NAMESPACE, {"data": {key: "b3RoZXI="}})
    app.refresh()

    app.delete(keep_volumes=True)

    assert app.object("Secret")["data"][key] == "b3RoZXI="
