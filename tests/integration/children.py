"""The ways in which a set or a parent brings an Application about."""

import pytest

from .monorepo import Monorepo, as_file
from .situations import is_at_least
from .subjects import CASCADE, NAMESPACE, manifest

AT_HOME = {"namespace": "argocd"}
WAYS = ["a set", "a parent's create", "a parent's update", "a parent's sync", "a parent's set", "a grandparent"]


def bringing(app, way, name, spec):
    """Give the module and the options of a task that brings the Application `name` about."""
    if "set" in way and not is_at_least(app.lab, 2, 13):
        pytest.skip("Argo CD tells what a set generates from 2.13")
    template = {"metadata": {"name": name, "finalizers": [CASCADE]}, "spec": {"project": "default", **spec}}
    set_spec = {"generators": [{"list": {"elements": [{"a": "b"}]}}], "template": template}
    below = manifest("Application", name, None, {**AT_HOME, "finalizers": [CASCADE]}, spec=template["spec"])
    if way == "a set":
        return "argocd_applicationset", {"name": app.name, "spec": set_spec}
    if way == "a parent's sync":
        app.create(spec=app.spec([below], automated=False), wait=False)
        return "argocd_sync", {"name": app.name}
    if way == "a parent's set":
        below = {**below, "kind": "ApplicationSet", "metadata": {"name": app.name, **AT_HOME}, "spec": set_spec}
    if way == "a grandparent":
        below = manifest("Application", f"{app.name}-middle", None, AT_HOME, spec=app.spec([below]))
    if way == "a parent's update":
        app.create()
    return app.module, app.present([below])


def in_two_steps(lab, app, way, first, second):
    """Deploy a parent with the first objects. Give the module and the options of the change to the second."""
    if way == "a task":
        app.create(objects=first)
        return app.module, app.present(second)
    repo = Monorepo(lab, app.name, "parent")
    repo.commit(files={"apps/new.yaml": as_file(*first)})
    return "argocd_commit", repo.params(files={"apps/new.yaml": as_file(*second)})


def leave_terminating(app):
    app.delete(cascade=False)
    app.kube.patch("ConfigMap", f"{app.name}-config", NAMESPACE, {"metadata": {"finalizers": ["lab.example/hold"]}})
    app.kube.delete("ConfigMap", f"{app.name}-config", NAMESPACE)
    return app.config()


def as_child(name, spec):
    metadata = {**AT_HOME, "finalizers": [CASCADE]}
    return manifest("Application", name, None, metadata, spec={"project": "default", **spec})
