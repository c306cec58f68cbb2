"""Charts from a registry, the option `application`, and a Namespace for each tenant."""

import json
import re

import pytest

from lab.processes import eventually

from ..driver import COLLECTIONS, ROOT, command, converges, ok, playbook
from ..support import accounts, registries
from ..support.tools import community_collections
from .situations import FORCE, living_uid, planned, secret_data, stateful_chart
from .subjects import Tenant, is_terminating, names, uid

pytestmark = pytest.mark.usefixtures("in_kubernetes")
OWN = {"namespace": "tenant-{code}", "own_namespace": True}


@pytest.mark.parametrize("oci", [False, True])
def test_a_packaged_chart_is_pinned_and_rolled_out(lab, tenant, oci):
    def deployed():
        return tenant.object("Service")["metadata"]["annotations"]["lab.example/chart"]

    if oci and lab.argocd_version.startswith("2."):
        pytest.skip("Argo CD reads oci:// from 3.1")
    chart = registries.publish(lab, tenant.name, "1.0.0", oci=oci)
    if oci:
        login = {"username": lab.gitea_user, "password": lab.secrets["gitea_token"]}
        converges("argocd_repository", url=chart["chart_repo"], type="oci", insecure_oci_force_http=True, **login)
    converges(tenant.module, **tenant.present(**chart))
    pinned = tenant.live()["spec"]["sources"][0]["targetRevision"]
    assert (pinned.partition(":")[0], deployed()) == ("sha256" if oci else "1.0.0", "1.0.0")
    registries.publish(lab, tenant.name, "1.1.0", oci=oci)
    assert not tenant.create(**chart)["changed"]
    tenant.refresh("hard")
    tenant.create_fails("invalid_input", **chart, chart_revision="9.9.9")
    converges(tenant.module, code=tenant.name, chart_revision="1.1.0")
    assert deployed() == "1.1.0"
    tenant.delete()
    ok(tenant.module, code=tenant.name, reuse_data=True)
    assert deployed() == "1.1.0"


def test_a_github_app_is_stored_and_its_key_is_not_shown(lab, name):
    app = {"github_app_id": 12, "github_app_installation_id": 34, "github_app_private_key": "not-a-real-key"}
    options = {"url": f"{lab.gitea_url}/{name}/", "prefix": True, **app}
    assert "not-a-real" not in json.dumps(ok("argocd_repository", **options, diff=True))
    assert [ok("argocd_repository", **options | {"github_app_id": each})["changed"] for each in (12, 13)] == [
        False,
        True,
    ]
    stored = [
        secret_data(each) for each in lab.kube.list("Secret", "argocd") if each["metadata"]["name"].startswith("creds")
    ]
    assert [each["githubAppID"] for each in stored if each["url"] == options["url"]] == ["13"]
    ok("argocd_repository", **options, state="absent")


def test_what_is_laid_over_the_application_stays(lab, shared_tenant, host):
    tenant, ignored = shared_tenant, {"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}
    host.commit({"plans/gold.yaml": "settings: {plan: gold, seats: 1}\n"})
    helm = {"releaseName": "{code}-r", "valueFiles": ["$values/plans/gold.yaml"]}
    spec = {"ignoreDifferences": [ignored], "syncPolicy": {"syncOptions": ["PruneLast=true"]}, "source": {"helm": helm}}
    shape = {"labels": {"team": "blue"}, "annotations": {"lab.example/note": "{{ text }}"}, "spec": spec}
    converges(tenant.module, **tenant.present(application=shape, values={"settings": {"seats": 2}}))
    shaped = tenant.live()["spec"]
    assert set(shaped["syncPolicy"]["syncOptions"]) == {
        "CreateNamespace=true",
        "PruneLast=true",
        "FailOnSharedResource=true",
    }
    tenant.create(values={"settings": {"seats": 3}})
    tenant.re_create()
    live = tenant.live()
    assert (live["spec"], live["metadata"]["labels"]["team"]) == (shaped, "blue")
    assert json.loads(tenant.object("ConfigMap", "-r-config")["data"]["SETTINGS"]) == {"plan": "gold", "seats": 3}

    for reason, change in [
        ("conflict", {"source": {"helm": {"releaseName": "other"}}}),
        ("invalid_input", {"source": {"helm": {"valueFiles": ["$values/missing.yaml"]}}}),
        ("invalid_input", {"ignoreDiferences": [ignored]}),
        ("invalid_input", {"ignoreDifferences": [{"knd": "x"}]}),
    ]:
        tenant.create_fails(reason, application={"spec": change})
    less = {"labels": {"team": None}, "spec": {"syncPolicy": {"syncOptions": []}, "ignoreDifferences": []}}
    converges(tenant.module, code=tenant.name, application=less)
    live = tenant.live()
    assert (
        "team" in live["metadata"]["labels"],
        "PruneLast" in str(live["spec"]),
        "replicas" in str(live["spec"]),
    ) == (False,) * 3
    tenant.delete()
    assert host.read("plans/gold.yaml")


def test_an_own_namespace_goes_last_with_what_someone_put_there(kube, tenant):
    namespace = f"tenant-{tenant.name}"
    converges(tenant.module, **tenant.present(**OWN))
    secret = uid(kube.create("Secret", "by-hand", namespace))
    assert not planned(tenant.create(values={"replicas": 2}, delete_volumes=True), "prune")
    playbook("instance_recreate", instance_code=tenant.name)
    assert living_uid(kube.get("Secret", "by-hand", namespace)) == secret

    assert f"Namespace/{namespace}" in names(tenant.delete(check=True, delete_volumes=True)["deleted"])
    result = converges(tenant.module, **tenant.absent(delete_volumes=True))
    assert (f"Namespace/{namespace}" in names(result["deleted"]), result["retained"]) == (True, [])
    assert (kube.get("Namespace", namespace), tenant.live()) == (None, None)
    kube.create("Namespace", namespace)
    tenant.create_fails("not_owned", reuse_data=True)
    tenant.create(**OWN, adopt=True)
    kube.create("Secret", "by-hand", namespace)
    playbook(
        "instance_recreate",
        instance_code=tenant.name,
        instance_reuse_data=False,
        instance_delete_volumes=True,
        **{f"instance_{name}": value for name, value in tenant.present(**OWN).items() if name != "code"},
    )
    assert (tenant.is_well(), kube.get("Secret", "by-hand", namespace)) == (True, None)


def test_an_own_namespace_stays_on_record_if_the_cascade_ends_while_a_second_task_looks(lab, tenant, relay):
    tenant.create(**OWN)
    held, argocd = ("ConfigMap", f"{tenant.name}-config", f"tenant-{tenant.name}"), relay(lab.argocd_url)
    lab.kube.hold(*held)
    tenant.delete(wait=False, reuse_data=True)

    def end_it(request):
        if "/resource-tree" in request.path:
            argocd.before = lambda request: None
            lab.kube.release(*held)
            tenant.see_the_cascade_end()

    argocd.before = end_it
    tenant.delete(reuse_data=True, argocd_url=argocd.url)

    assert ok(tenant.module, code=tenant.name, reuse_data=True)["changed"]


@pytest.mark.parametrize("reason", ["a volume", "a guest", "asked"])
def test_an_own_namespace_with_something_that_must_stay_is_retained(lab, kube, tenant, reason):
    namespace, guest = f"tenant-{tenant.name}", Tenant(lab, f"{tenant.name}-guest")
    options = {**OWN, **({"chart_repo": stateful_chart(lab)} if reason == "a volume" else {})}
    tenant.create(**options)
    secret = uid(kube.create("Secret", "by-hand", namespace))
    if reason == "a guest":
        guest.create_fails("not_owned", namespace=namespace, own_namespace=True, adopt=True)
        guest.create(namespace=namespace)
    assert f"Namespace/{namespace}" in names(tenant.delete(keep_namespace=reason == "asked")["retained"])
    for check in (True, False):
        assert namespace in tenant.create_fails("leftovers_present", **options, check=check)["msg"]
    # Forgetting it does not make it any emptier.
    tenant.create_fails("leftovers_present", **options, forget_leftovers=True)
    assert living_uid(kube.get("Secret", "by-hand", namespace)) == secret

    if reason == "a guest":
        guest.delete()
    else:
        ok(tenant.module, code=tenant.name, reuse_data=True)
        assert living_uid(kube.get("Secret", "by-hand", namespace)) == secret
    tenant.delete(delete_volumes=True)
    assert kube.get("Namespace", namespace) is None


def test_a_namespace_that_is_there_is_taken_only_on_request(kube, tenant):
    namespace = f"tenant-{tenant.name}"
    tenant.create_fails("invalid_input", own_namespace=True)
    kube.create("Namespace", namespace)
    assert "is there already" in tenant.create_fails("not_owned", **OWN)["msg"]
    assert (tenant.record(), tenant.repo()) == (None, None)
    tenant.create(namespace=namespace)
    for own in (True, False, True):
        converges(tenant.module, code=tenant.name, own_namespace=own)
        assert ("gitops.lifecycle/namespace-of" in kube.get("Namespace", namespace)["metadata"]["annotations"]) == own
    tenant.delete_by_another_tool()
    tenant.delete(delete_volumes=True)
    assert kube.get("Namespace", namespace) is None


def test_an_own_namespace_that_cannot_go(lab, kube, tenant):
    namespace = f"tenant-{tenant.name}"
    tenant.create(**OWN)
    rights = [
        f"applications, {action}, default/{tenant.name}*" for action in ("get", "create", "update", "delete", "sync")
    ]
    if not lab.argocd_version.startswith("2."):
        assert (
            "delete/*"
            in tenant.delete_fails(
                "forbidden", delete_volumes=True, argocd_token=accounts.argocd_token(lab, "scoped", *rights)
            )["msg"]
        )
    assert tenant.is_well()
    kube.create("Secret", "by-hand", namespace)
    kube.hold("Secret", "by-hand", namespace)
    assert names(tenant.delete_fails("stalled", stall_timeout=4, delete_volumes=True)["blockers"]) == {
        f"Namespace/{namespace}"
    }
    assert names(tenant.delete(**FORCE, delete_volumes=True)["leftovers"]) == {f"Namespace/{namespace}"}
    assert is_terminating(kube.get("Namespace", namespace))
    tenant.create_fails("leftovers_present", **OWN)
    kube.release("Secret", "by-hand", namespace)
    eventually(lambda: not kube.get("Namespace", namespace), "the Namespace to go")
    tenant.create(**OWN)


def test_the_guides_password_never_reaches_git(lab, kube, shared_tenant, host, play):
    (tasks,) = [
        each
        for each in re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/layouts.md").read_text(), re.DOTALL)
        if "existingSecret" in each
    ]
    variables = {
        "code": shared_tenant.name,
        "chart": stateful_chart(lab),
        "repository": host.url,
        "db_password": "kept-out-of-git",
    }
    env = {"ANSIBLE_COLLECTIONS_PATH": f"{COLLECTIONS}:{community_collections()}"}
    output = command("ansible-playbook", play(tasks), "-v", "--diff", "-e", json.dumps(variables), env=env)
    namespace = f"tenant-{shared_tenant.name}"
    assert secret_data(kube.get("Secret", "database", namespace)) == {"password": "kept-out-of-git"}
    assert "'name': 'database'" in str(kube.list("StatefulSet", namespace))
    assert "kept-out" not in f"{output}{host.git('log', '--all', '--patch')}{shared_tenant.record()}"
    assert "in clear" not in output
