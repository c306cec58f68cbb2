"""The Application or instance that a test works on, and the servers' own view of it."""

import base64
import contextlib
import gzip
import json
import os
import threading
import time

from lab.processes import LabError, eventually

from ..driver import fails, ok

CASCADE = "resources-finalizer.argocd.argoproj.io"
REFRESH = "argocd.argoproj.io/refresh"
NAMESPACE, LEDGER_NAMESPACE = "tenants", "gitops-lifecycle"
NEIGHBOURS = {"README.md": "Our tenants.\n", "tenants/neighbour/values.yaml": "replicas: 3\n"}
LONG_AGO = "2020-01-01T00:00:00Z"
_API_VERSIONS = {
    **dict.fromkeys(("Deployment", "StatefulSet"), "apps/v1"),
    "Job": "batch/v1",
    "Widget": "lab.example/v1alpha1",
    "Application": "argoproj.io/v1alpha1",
}


def manifest(kind, name, annotations=None, metadata=None, **fields):
    head = {"name": name, **({"annotations": annotations} if annotations else {}), **(metadata or {})}
    return {"apiVersion": _API_VERSIONS.get(kind, "v1"), "kind": kind, "metadata": head, **fields}


def pod_template(name, annotations=None, **spec):
    containers = [{"name": "main", "image": "registry.example/main"}]
    return {
        "metadata": {"labels": {"app": name}, "annotations": annotations or {}},
        "spec": {"containers": containers, **spec},
    }


def workload(name, kind="Deployment", pod_annotations=None, **spec):
    return manifest(
        kind,
        name,
        spec={"selector": {"matchLabels": {"app": name}}, "template": pod_template(name, pod_annotations), **spec},
    )


def stateful_set(name):
    claim = {
        "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    }
    return workload(name, "StatefulSet", serviceName=name, volumeClaimTemplates=[claim])


def hook(name, phase, pod_annotations=None):
    template = pod_template(name, pod_annotations, restartPolicy="Never")
    return manifest("Job", name, {"argocd.argoproj.io/hook": phase}, spec={"template": template})


def names(resources):
    return {f"{each['kind']}/{each['name']}" for each in resources}


def uid(found):
    return found and found["metadata"]["uid"]


def record_of(config_map):
    return json.loads(gzip.decompress(base64.b64decode(config_map["binaryData"]["record.json.gz"])))


def is_terminating(found):
    return bool(found and found["metadata"].get("deletionTimestamp"))


class Progress(list):
    """Collects a task's progress lines."""

    __call__ = list.append

    def shows(self, words):
        return eventually(lambda: any(words in line for line in self), f"{words!r} in the progress {self}")


class Subject:
    module = ""

    def __init__(self, lab, name):
        self.lab, self.kube, self.name = lab, lab.kube, name

    def config_map(self):
        """Its record, if that is in Kubernetes."""
        return self.kube.get("ConfigMap", f"gitops-lifecycle.{self.name}", LEDGER_NAMESPACE)

    def record(self):
        found = self.config_map()
        return found and record_of(found)

    def operation(self):
        operation = (self.record() or {}).get("operation", {})
        return operation.get("kind"), operation.get("status")

    def age_lease(self):
        """Date a dead job's lease back, which saves waiting for it to run out."""
        if found := self.config_map():
            managers = [{**each, "time": LONG_AGO} for each in found["metadata"]["managedFields"]]
            # Kubernetes ignores a write that changes only those times.
            patch = {
                "managedFields": managers,
                "annotations": {"aged": found["metadata"]["resourceVersion"]},
            }
            aged = self.kube.patch("ConfigMap", found["metadata"]["name"], LEDGER_NAMESPACE, {"metadata": patch})
            assert LONG_AGO in str(aged["metadata"]["managedFields"])

    def live(self):
        return self.kube.get("Application", self.name, "argocd")

    def object(self, kind, suffix=""):
        return self.kube.get(kind, self.name + suffix, NAMESPACE)

    def hold(self, kind="ConfigMap", suffix="-config", **finalizer):
        self.kube.hold(kind, self.name + suffix, NAMESPACE, **finalizer)
        # That starts a refresh. One that overlapped the test's DELETE could self-heal what the cascade has removed.
        self.refresh()

    def release(self, kind="ConfigMap", suffix="-config", **finalizer):
        self.kube.release(kind, self.name + suffix, NAMESPACE, **finalizer)

    def delete_by_another_tool(self, **query):
        self.lab.argocd.call("DELETE", f"/applications/{self.name}", allow=[404], **query)
        if is_terminating(dying := self.live()):
            # The controller may lose any tool's request. A write wakes it, and fails if it has done anything since.
            timer = threading.Timer(3, self._touch, [dying])
            timer.daemon = True
            timer.start()

    def refresh(self, kind="normal"):
        """As a user would. Return the Application afterwards, or None if there is none."""
        self.kube.patch("Application", self.name, "argocd", {"metadata": {"annotations": {REFRESH: kind}}}, allow=[404])
        for number in range(1, 1200):
            if not (found := self.live()) or REFRESH not in found["metadata"].get("annotations", {}):
                return found
            if number % 50 == 0:
                self._touch(found)
            time.sleep(0.1)
        raise AssertionError(f"the controller has not refreshed {self.name}")

    def see_the_cascade_end(self):
        """For a test that holds up the task, which would wake a controller that has lost an event."""
        # A witness has the same name, and stays for as long as the task is held up.
        eventually(lambda: not (is_terminating(self.live()) and self.refresh()), "the cascade to end")

    def _touch(self, found):
        status = {"observedAt": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
        patch = {"metadata": {"resourceVersion": found["metadata"]["resourceVersion"]}, "status": status}
        with contextlib.suppress(OSError, LabError):
            self.kube.patch("Application", self.name, "argocd", patch)

    def await_held(self, kind="ConfigMap", suffix="-config"):
        eventually(lambda: is_terminating(self.object(kind, suffix)), "the cascade to reach the held object")

    def is_well(self):
        found = self.live()
        status = (found or {}).get("status", {})
        states = status.get("sync", {}).get("status"), status.get("health", {}).get("status")
        return not is_terminating(found) and states == ("Synced", "Healthy")

    def create(self, **params):
        return ok(self.module, **self.present(**params))

    def delete(self, **params):
        return ok(self.module, **self.absent(**params))

    def create_fails(self, reason, **params):
        return fails(reason, self.module, **self.present(**params))

    def delete_fails(self, reason, **params):
        return fails(reason, self.module, **self.absent(**params))


class App(Subject):
    """An Application that renders the manifests that a test gives it; by default one ConfigMap."""

    module = "argocd_application"

    def config(self, suffix="-config", annotations=None, **fields):
        return manifest("ConfigMap", self.name + suffix, annotations, **fields)

    def spec(self, objects=None, cluster="in-cluster", automated=True, **more):
        helm = {"valuesObject": {"objects": [self.config()] if objects is None else objects}}
        source = {"repoURL": f"{self.lab.gitea_url}/{self.lab.org}/plain-chart.git", "path": ".", "helm": helm}
        destination = {"server" if "://" in cluster else "name": cluster, "namespace": NAMESPACE}
        policy = {"syncPolicy": {"automated": {"selfHeal": True}}} if automated else {}
        return {"project": "default", "source": source, "destination": destination, **policy, **more}

    def present(self, objects=None, cluster="in-cluster", **params):
        return {
            "name": self.name,
            "spec": self.spec(objects, cluster),
            "finalizers": [CASCADE],
            "wait_timeout": 240,
            **params,
        }

    def absent(self, **params):
        return {"name": self.name, "state": "absent", "wait_timeout": 240, **params}


class RecordedApp(App):
    def present(self, objects=None, cluster="in-cluster", **params):
        return super().present(objects, cluster, **{"ledger": "kubernetes", **params})

    def absent(self, **params):
        return super().absent(**{"ledger": "kubernetes", **params})

    def info(self):
        return ok("argocd_application_info", name=self.name, ledger="kubernetes")


class Tenant(Subject):
    module = "tower_instance"

    @property
    def org(self):
        return os.environ.get("GITEA_ORG", self.lab.org)

    @property
    def repo_name(self):
        return f"{self.org}/tenant-{self.name}"

    def repo(self):
        return self.lab.gitea.repo(self.repo_name)

    def file(self, path="values.yaml"):
        return self.lab.gitea.read(self.repo_name, path)

    def commits(self):
        return self.lab.gitea.commits(self.repo_name)

    def record(self):
        if os.environ.get("TOWER_LEDGER") == "kubernetes":
            return super().record()
        text = self.lab.gitea.read(f"{self.org}/tower-operations", f"{self.name}.json", ref=f"i/{self.name}")
        return text and json.loads(text)

    def age_lease(self):
        super().age_lease()
        path, branch = f"/repos/{self.org}/tower-operations/contents/{self.name}.json", f"i/{self.name}"
        while found := self.lab.gitea.call("GET", path, ref=branch, allow=[404]):
            # Only a commit that changes the file counts as its last.
            text = base64.b64decode(found["content"]) + b"\n"
            write = {"branch": branch, "sha": found["sha"], "content": base64.b64encode(text).decode()}
            write.update(message=f"{self.name}: {' '.join(self.operation())}", dates={"committer": LONG_AGO})
            if not json.loads(text)["lease"] or self.lab.gitea.call("PUT", path, write, allow=[409, 422, 500]):
                return

    def settings(self):
        """The values that reached the cluster."""
        return json.loads(self.object("ConfigMap", "-config")["data"]["SETTINGS"])

    def present(self, **params):
        return {"code": self.name, "chart_repo": self.lab.chart_repo, "wait_timeout": 240, **params}

    def absent(self, **params):
        return {"code": self.name, "state": "absent", "wait_timeout": 240, **params}

    def re_create(self, **params):
        """As the role does it."""
        checked = ok(self.module, code=self.name, reuse_data=True, preflight=True, **params)
        self.delete(uid=checked["replaces"], **checked["delete_with"])
        return ok(self.module, code=self.name, reuse_data=True, uid=checked["replaces"], **params)


class SharedTenant(Tenant):
    """Its values are a folder in a repository that it shares."""

    def __init__(self, lab, name, host):
        super().__init__(lab, name)
        self.host, self.path = host, f"tenants/{name}/values.yaml"

    def file(self, path="values.yaml"):
        return self.host.read(f"tenants/{self.name}/{path}")

    def present(self, **params):
        return super().present(**{"values_repo": self.host.url, "values_path": "tenants/{code}/values.yaml", **params})
