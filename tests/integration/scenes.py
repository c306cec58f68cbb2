"""Leads Applications through the states that the unit tests decide on. `make snapshots` records what Argo CD says."""

import json
import os
import secrets

from lab.lab import shared
from lab.processes import eventually

from ..unit.snapshots import FOLDER, NAME
from .conftest import drop_applications
from .situations import CLAIM, SYNC_OPTIONS, claim_manifest, stateful_chart
from .subjects import CASCADE, NAMESPACE, App, manifest, stateful_set, uid, workload

VERSION = "3.4.3"


def answers(app, application=None):
    """Give what the servers say now, under a fixed name and host."""

    def view(name):
        return app.lab.argocd.call("GET", f"/applications/{app.name}/{name}".rstrip("/"), allow=[400, 403, 500]) or {}

    nodes = view("resource-tree").get("nodes") or []
    read = [app.kube.get(CLAIM, each["name"], NAMESPACE) for each in nodes if each["kind"] == CLAIM]
    found = {
        "application": application or view("") or app.live(),
        "nodes": sorted(nodes, key=lambda each: (each["kind"], each["name"])),
        "managed": view("managed-resources").get("items") or [],
        "read": [each for each in read if each],
    }
    text = json.dumps(found).replace(app.name, NAME).replace(app.lab.gitea_url, "https://git.example.com")
    return json.loads(text, object_hook=lambda each: {key: each[key] for key in each if key != "managedFields"})


def status(app):
    return app.live().get("status") or {}


def kinds(app):
    tree = app.lab.argocd.call("GET", f"/applications/{app.name}/resource-tree")
    return [node["kind"] for node in tree.get("nodes") or [] if node.get("uid")]


def await_tree(app, kind, count):
    eventually(lambda: kinds(app).count(kind) >= count, f"Argo CD to show {count} of {kind}")


def store(app, spec):
    app.kube.create("Application", app.name, "argocd", {"finalizers": [CASCADE]}, spec=spec)


def a_life(app):
    name = app.name
    staying = [app.config(), workload(f"{name}-web"), stateful_set(f"{name}-db")]
    staying += [app.config("-kept", {SYNC_OPTIONS: "Delete=false"}), manifest("Secret", name, data={"key": "eA=="})]
    staying += [app.config("-helm", {"helm.sh/resource-policy": "keep"})]
    leaving = [
        app.config("-old"),
        app.config("-pinned", {SYNC_OPTIONS: "Prune=false"}),
        claim_manifest(f"{name}-files"),
    ]
    spec = claim_manifest("")["spec"]
    app.kube.create(CLAIM, f"data-{name}-db-7", NAMESPACE, {"labels": {"app": "neighbour"}}, spec=spec)
    app.create(objects=staying + leaving)
    await_tree(app, "Pod", 2)
    await_tree(app, CLAIM, 3)
    app.refresh()
    yield "healthy", (healthy := answers(app))

    stored = app.kube.patch("Application", name, "argocd", {"spec": app.spec(staying)})
    yield "just-changed", {**healthy, "application": answers(app, stored)["application"]}
    eventually(lambda: str(app.refresh()["status"]["resources"]).count("requiresPruning") == 3, "objects to prune")
    yield "left-the-source", answers(app)

    app.hold()
    app.delete_by_another_tool()
    eventually(lambda: set(kinds(app)) == {"ConfigMap"}, "the cascade")

    def only_these_are_left():
        app.refresh()
        listed = answers(app)["application"]["status"]["resources"]
        there = {each["name"] for each in listed if each.get("health", {}).get("status") != "Missing"}
        return there == {f"{NAME}-{suffix}" for suffix in ("config", "kept", "helm")}

    eventually(only_these_are_left, "the status to show the cascade")
    yield "held", answers(app)
    app.release()


def never_synced(app):
    store(app, app.spec(automated=False))
    eventually(lambda: status(app).get("sync", {}).get("status") == "OutOfSync", "a comparison")
    yield "never-synced", answers(app)


def sync_failed(app):
    store(app, app.spec([app.config(data={"a key": "x"})], syncPolicy={"automated": {}, "retry": {"limit": 0}}))
    eventually(lambda: "SyncError" in str(app.refresh().get("status", {}).get("conditions")), "the sync to fail")
    yield "sync-failed", answers(app)


def broken_source(app):
    spec = app.spec()
    store(app, {**spec, "source": {**spec["source"], "path": "nowhere"}})
    eventually(lambda: status(app).get("conditions") and status(app).get("sync", {}).get("status"), "a condition")
    yield "broken-source", answers(app)


def no_project(app):
    store(app, app.spec(project="nowhere"))
    eventually(lambda: status(app).get("conditions") and status(app).get("sync", {}).get("status"), "a condition")
    yield "no-project", answers(app)


def generated_password(app):
    source = {"repoURL": stateful_chart(app.lab), "path": "."}
    store(app, app.spec(source=source, syncPolicy={"automated": {}}))
    eventually(lambda: status(app).get("operationState", {}).get("phase") == "Succeeded" and app.is_well(), "a sync")
    assert uid(app.refresh("hard"))
    eventually(lambda: any(each.get("modified") for each in answers(app)["managed"]), "another password")
    await_tree(app, CLAIM, 2)
    yield "rendered-again", answers(app)


COURSES = [a_life, never_synced, sync_failed, broken_source, no_project, generated_password]


def as_text(found):
    """One line for each object."""
    parts = {key: json.dumps(value) for key, value in found.items()}
    parts.update(
        {key: "[\n" + ",\n".join(map(json.dumps, found[key])) + "\n]" for key in found if key != "application"}
    )
    return "{\n" + ",\n".join(f'"{key}": {text}' for key, text in parts.items()) + "\n}\n"


if __name__ == "__main__":
    with shared() as lab:
        os.environ.update(lab.environment())
        for course in COURSES:
            app = App(lab, f"t{secrets.token_hex(4)}")
            for scene, found in course(app):
                (FOLDER / f"{scene}.json").write_text(as_text(found))
            drop_applications(lab, app.name)
