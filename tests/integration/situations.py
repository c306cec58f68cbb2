"""Situations that several test files set up, and what the servers show of them."""

import base64
import secrets

import pytest

from lab.processes import eventually

from ..driver import ok
from .subjects import CASCADE, NAMESPACE, hook, is_terminating, manifest, pod_template, stateful_set, uid, workload

CLAIM = "PersistentVolumeClaim"
INSTANCE_LABEL = "app.kubernetes.io/instance"
TRACKING_ID = "argocd.argoproj.io/tracking-id"
SYNC_OPTIONS = "argocd.argoproj.io/sync-options"
PRE_DELETE, POST_DELETE = (f"{phase}-delete-finalizer.argocd.argoproj.io" for phase in ("pre", "post"))
FORCE = {"force": True, "stall_timeout": 2}


def is_at_least(lab, *version):
    return tuple(map(int, lab.argocd_version.split("."))) >= version


def tracker_of(found):
    """Name the Application whose mark an object has, by annotation or by label."""
    metadata = found["metadata"]
    by_annotation = metadata.get("annotations", {}).get(TRACKING_ID, "").partition(":")[0]
    return by_annotation or metadata.get("labels", {}).get("app.kubernetes.io/instance")


def has_pre_delete_hooks(lab):
    return is_at_least(lab, 3, 3)


def require_pre_delete_hooks(lab):
    if not has_pre_delete_hooks(lab):
        pytest.skip("Argo CD runs PreDelete hooks from 3.3")


def stateful_chart(lab):
    return f"{lab.gitea_url}/{lab.org}/stateful-chart.git"


def claim_manifest(name):
    return manifest(CLAIM, name, spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})


def operate(kube, namespace, name, *kinds, owner=None, blocks=True):
    """As its operator, make these and a Secret for a Widget, or for another owner."""
    owner = owner or eventually(lambda: kube.get("Widget", name, namespace), "the Widget")
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid(owner)}
    metadata = {"ownerReferences": [{**reference, "controller": True, "blockOwnerDeletion": blocks}]}
    specs = {CLAIM: claim_manifest(name)["spec"], "StatefulSet": stateful_set(f"{name}-db")["spec"]}
    for kind in kinds:
        kube.create(kind, f"{name}-db", namespace, metadata, spec=specs[kind])
    kube.create("Secret", f"{name}-db", namespace, metadata, stringData={"password": secrets.token_hex()})


def child_manifest(child, objects=None, annotations=None):
    """An Application for a parent to render. Its own delete cascades."""
    metadata = {"namespace": "argocd", "finalizers": [CASCADE]}
    return manifest("Application", child.name, annotations, metadata, spec=child.spec(objects))


def own_project(subject):
    """Make a project that permits everything, and return its name."""
    spec = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
    ok("argocd_project", name=subject.name, spec=spec)
    return subject.name


def set_windows(subject, *windows):
    """For a subject with a project of its own. Return once Argo CD knows them."""
    listed = [{"applications": ["*"], **each} for each in windows]
    subject.kube.patch("AppProject", subject.name, "argocd", {"spec": {"syncWindows": listed}})

    def are_known():
        found = subject.lab.argocd.call("GET", f"/applications/{subject.name}/syncwindows", allow=[403])
        told = [(each["schedule"], each["manualSync"]) for each in (found or {}).get("assignedWindows", [])]
        return found is None or told == [(each["schedule"], each.get("manualSync", False)) for each in listed]

    eventually(are_known, "Argo CD to know the windows")


def close_the_window(subject, **more):
    set_windows(subject, {"kind": "deny", "schedule": "* * * * *", "duration": "1h", **more})


def tree_of(subject):
    return str(subject.lab.argocd.call("GET", f"/applications/{subject.name}/resource-tree"))


def await_finalizer(subject, finalizer):
    eventually(lambda: finalizer in subject.live()["metadata"]["finalizers"], "the hook's finalizer")


def living_uid(found):
    """The uid of an object that exists and is not being deleted, else None."""
    return None if is_terminating(found) else uid(found)


def claim_uid(kube, name):
    return living_uid(kube.get(CLAIM, name, NAMESPACE))


def still_there(kube, entries):
    """Those of a result's entries that the cluster still has."""

    def exists(entry):
        found = kube.get(entry["kind"], entry["name"], entry["namespace"])
        return found and entry.get("uid") in (uid(found), None, "")

    return {f"{each['kind']}/{each['name']}" for each in entries if exists(each)}


def planned(result, action):
    return {f"{each['kind']}/{each['name']}" for each in result["plan"] if each["action"] == action}


def warnings_of(result):
    return " ".join(result.get("warnings") or [])


def secret_data(found):
    return {key: base64.b64decode(value).decode() for key, value in found["data"].items()}


def delete_behind_our_back(subject):
    subject.delete_by_another_tool()
    eventually(lambda: not subject.live(), "the Application to go")


def start_hook_early(app, job):
    """Argo CD now and then lets go of a hook that it has only just made. It never does so with one that it knows."""
    marks = {**job["metadata"]["annotations"], TRACKING_ID: f"{app.name}:batch/Job:{NAMESPACE}/{app.name}"}
    app.kube.create("Job", app.name, NAMESPACE, {"annotations": marks}, spec=job["spec"])
    eventually(lambda: "Job" in tree_of(app), "Argo CD to see the hook")


def begin_a_delete_with_an_endless_backup(app, cluster="in-cluster"):
    """Leave the Application terminating while its hook runs. Return the hook's finalizer."""
    before = has_pre_delete_hooks(app.lab)
    job, finalizer = hook(app.name, "PreDelete" if before else "PostDelete"), PRE_DELETE if before else POST_DELETE
    app.create(objects=[app.config(), job], cluster=cluster)
    await_finalizer(app, finalizer)
    if before:
        start_hook_early(app, job)
    app.delete_by_another_tool()
    eventually(lambda: "'Pod'" in tree_of(app), "the hook's pod")
    return finalizer


def publish_chart(subject, templates, more=None):
    """Return the URL of a new repository with a chart of these templates."""
    files = {f"templates/{index}.yaml": text for index, text in enumerate(templates)}
    files.update({"Chart.yaml": "{apiVersion: v2, name: own, version: 1.0.0}", **(more or {})})
    subject.lab.gitea.create_repo(repo := f"{subject.lab.org}/{subject.name}-chart", files)
    return f"{subject.lab.gitea_url}/{repo}.git"


def actions(result):
    return {f"{each['action']} {each['kind']}/{each['name']}" for each in result["changes"]}


def previews_of(subject):
    found = subject.kube.list("Application", "argocd", labelSelector="gitops.lifecycle/temporary")
    return [each for each in found if each["metadata"]["name"].startswith(f"{subject.name}-preview-")]


def told_once_and_last(output, reason):
    """Return the lines of the summary."""
    before, _, summary = output.partition("TASK [Summary]")
    lines = summary.partition("\nok: [")[0].splitlines()[1:]
    (what,) = (line.partition("What happened: ")[2] for line in lines if "What happened: " in line)
    assert f"failed ({reason})" in summary, output
    assert (what[:40] in before, lines[-1].startswith("  Next step: ")) == (False, True), output
    assert (output.count("FAILED!"), "TASK [" in summary) == (1, False), output
    return lines


def await_error(app):
    eventually(lambda: app.refresh("hard")["status"].get("conditions"), "Argo CD to notice")


def await_outage(app, cluster):
    def has_lost_sight():
        # The controller misses one now and then.
        app.lab.argocd.call("POST", f"/clusters/{cluster.name}/invalidate-cache", {}, **{"id.type": "name"})
        return not app.refresh("hard")["status"].get("resources")

    cluster.kill()
    eventually(has_lost_sight, "Argo CD to lose sight of its objects")
    app.lab.expire_cache(app.name)


def mounting(name, claim, **more):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": claim, **more}}]
    return workload(name, template=pod_template(name, volumes=volumes))


def make_claim(kube, name, namespace=NAMESPACE):
    kube.create(CLAIM, name, namespace, spec=claim_manifest(name)["spec"])


def unless(value, template):
    return f"{{{{ if not .Values.{value} }}}}\n{template}\n{{{{ end }}}}"
