"""Brings one ApplicationSet to the state that a task asks for. Its delete waits for the Applications that it made."""

from __future__ import annotations

import dataclasses

from ..._base import options
from ..._base.errors import InputError
from ..._base.http import segment
from ..._base.task import Json, Task, dig
from ..._base.waiting import Diagnosis, Pending, Wait
from ..._lifecycle.changes import Change, carry_out
from ..._lifecycle.outcome import DeleteOptions, NoJournal, Outcome
from ..api import applications, schema
from ..api.application import CASCADE_FINALIZER, Application
from ..api.client import ArgoCD
from ..api.handle import AppHandle
from ..create_gate import await_end_of_delete, delete_in_progress
from ..declared import Declared, comparable
from ..delete.cascade import Teardown


def converge(task: Task) -> Json:
    state = _SetState(task)
    return state.absent() if task.params["state"] == "absent" else state.present()


class _SetState:
    def __init__(self, task: Task) -> None:
        self._task, self._declared = task, Declared(task, "ApplicationSet")
        self._argocd, self._name = ArgoCD(task), self._declared.name
        self._path, self._subject = f"/applicationsets/{segment(self._name)}", f"ApplicationSet {self._name}"
        self._query = {"appsetNamespace": self._declared.namespace or None}

    def _read(self) -> Json | None:
        """Read from the server's cache, which is all that it offers."""
        found: Json | None = self._argocd.find(self._path, self._query)
        return found

    def present(self) -> Json:
        live = self._read()
        if not live or live["metadata"].get("deletionTimestamp"):
            self._pass_gate(live)
            live = None
        manifest = self._declared.manifest(live)
        for field in ("labels", "annotations"):
            if dropped := sorted(
                ((live or {}).get("metadata", {}).get(field) or {}).keys() - manifest["metadata"][field].keys()
            ):
                raise InputError(f"Argo CD's API cannot remove {field} from an ApplicationSet: {', '.join(dropped)}")
        change = Change(self._subject, comparable(live), comparable(manifest), lambda: self._write(manifest))
        if change.needed:
            schema.check(self._argocd, "ApplicationSet", manifest["spec"])
        return carry_out(self._task, [change])

    def absent(self) -> Json:
        live, chosen = self._read(), DeleteOptions.of(self._task.params)
        if self._task.params["uid"] and live and live["metadata"]["uid"] != self._task.params["uid"]:
            return {"changed": False, **Outcome(self._task.params["uid"]).result()}
        # Each is surveyed, and may refuse, before the set's delete starts all their cascades.
        apps = self._generated(live)
        teardowns = [Teardown(self._argocd, app, _for(app, chosen)) for app in apps]
        result = carry_out(self._task, [Change(self._subject, comparable(live), None, self._delete)])
        watching = chosen.wait and not self._task.check_mode
        spared = self._spared(live, apps, watching=watching)
        outcomes = [Outcome(retained=[app.as_resource("the set's policy keeps its Applications") for app in spared])]
        outcomes += [
            each.run(NoJournal()) if watching else each.predict()
            for app, each in zip(apps, teardowns)
            if app not in spared
        ]
        if watching and live:
            self._await_end(live)
            # The set may have made more between the survey and its end.
            late = [app for app in self._generated(live) if app.uid not in {each.uid for each in apps}]
            outcomes += [Teardown(self._argocd, app, _for(app, chosen)).run(NoJournal()) for app in late]
        lists = {
            name: [each for outcome in outcomes for each in getattr(outcome, name)]
            for name in ("deleted", "leftovers", "retained")
        }
        total = dataclasses.replace(
            Outcome(
                (live and live["metadata"]["uid"]) or None, lists["deleted"], lists["leftovers"], lists["retained"]
            ),
            forced=any(each.forced for each in outcomes),
            finished=chosen.wait,
            doubt="; ".join({each.doubt for each in outcomes if each.doubt}),
        )
        total = total.accepted(self._name, force=chosen.force) if chosen.wait else total
        changed = result["changed"] or (chosen.wait and bool(apps))
        return {**result, **total.result(), "changed": changed, "applications": [app.name for app in apps]}

    def _spared(self, live: Json | None, apps: list[Application], *, watching: bool) -> list[Application]:
        """Under a policy that forbids deletes, a set with the resources finalizer disowns its Applications."""
        if not live or CASCADE_FINALIZER not in (live["metadata"].get("finalizers") or []):
            return []
        if not watching:
            policy = dig(live, "spec", "syncPolicy", "applicationsSync")
            return apps if policy in ("create-only", "create-update") else []
        # The controller's own flags may set or overrule the policy, so only what it has done can tell.
        self._await_end(live)
        fresh = [(app, AppHandle(self._argocd, app).read()) for app in apps]
        return [app for app, found in fresh if found and not (found.terminating or self._owners(found))]

    def _owners(self, app: Application) -> list[str]:
        """List the uids of the sets of our name that own it."""
        owners = app.metadata.get("ownerReferences") or []
        return [ref["uid"] for ref in owners if (ref["kind"], ref["name"]) == ("ApplicationSet", self._name)]

    def _generated(self, live: Json | None) -> list[Application]:
        """Without the set, these are what a killed run has left cascading."""
        namespace = self._declared.namespace or self._argocd.settings["controllerNamespace"]
        listed = [
            app
            for app in applications.listing(self._argocd, appNamespace=namespace)
            if any(not live or uid == live["metadata"]["uid"] for uid in self._owners(app))
        ]
        fresh = [(app, applications.find(self._argocd, app.name, app.namespace, app.project)) for app in listed]
        return [found for app, found in fresh if found and found.uid == app.uid and self._owners(found)]

    def _pass_gate(self, dying: Json | None) -> None:
        for app in self._generated(dying):
            if app.terminating:
                await_end_of_delete(self._argocd, app, self._task.params)
        if dying and self._task.params["if_deleting"] == "fail":
            raise delete_in_progress(self._name, f"started at {dying['metadata']['deletionTimestamp']}", Diagnosis())
        if dying and not self._task.check_mode:
            self._await_end(dying)

    def _write(self, manifest: Json) -> None:
        stored = self._argocd.request("POST", "/applicationsets", manifest, query={"upsert": "true"}).data
        if stored["metadata"].get("deletionTimestamp"):
            raise delete_in_progress(self._name, f"started at {stored['metadata']['deletionTimestamp']}", Diagnosis())
        self._declared.confirm(manifest, stored)
        if set(stored["metadata"].get("finalizers") or []) != set(manifest["metadata"]["finalizers"]):
            what = f"Argo CD {self._argocd.version} stored the {self._subject}, but left its finalizers as they were"
            raise InputError(what, advice="Older versions take them only at creation. Set them through Kubernetes.")

    def _delete(self) -> None:
        self._argocd.request("DELETE", self._path, query=self._query, accept=[404])

    def _await_end(self, dying: Json) -> None:
        def look() -> bool | Pending:
            found = self._read()
            return not found or found["metadata"]["uid"] != dying["metadata"]["uid"] or Pending("deleting", soon=True)

        stall_timeout = options.stall_timeout(self._task.params, options.STALL_DELETING)
        cause = Diagnosis(cause="A finalizer holds it; check that Argo CD's ApplicationSet controller runs")
        Wait(self._task, self._name, f"delete of the {self._subject}", stall_timeout, diagnose=lambda: cause).until(
            look
        )


def _for(app: Application, chosen: DeleteOptions) -> DeleteOptions:
    """A set that preserves resources gives its Applications no finalizer."""
    cascade = app.terminating or any(name.startswith(CASCADE_FINALIZER) for name in app.finalizers)
    return dataclasses.replace(chosen, cascade=cascade, with_owner=True)
