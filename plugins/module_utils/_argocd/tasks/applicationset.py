"""Brings one ApplicationSet to the state that a task asks for. Its delete waits for the Applications that it made."""

from __future__ import annotations

import dataclasses
from typing import Callable

from ..._base.errors import InputError, RequestError
from ..._base.http import segment
from ..._base.options import typed
from ..._base.permit import Permit
from ..._base.task import Json, Task, dig
from ..._base.waiting import Diagnosis, Pending, Wait
from ..._lifecycle.changes import Change, carry_out
from ..._lifecycle.gate import delete_in_progress
from ..._lifecycle.journal import NoJournal
from ..._lifecycle.options import DeleteOptions, WaitOptions
from ..._lifecycle.outcome import Outcome
from ..._lifecycle.plan import Item, shown
from .. import create_gate
from ..api import applications, schema
from ..api.application import CASCADE_FINALIZER, Application
from ..api.client import CONTROLLER_SECONDS, ArgoCD
from ..api.handle import AppHandle
from ..comparison import equivalent
from ..declared import Declared, comparable
from ..delete.cascade import ApplicationDelete

_CONTROLLER_IS_IDLE = "check that Argo CD's ApplicationSet controller runs"


@dataclasses.dataclass(frozen=True)
class Options:
    state: str
    ignore_fields: list[str]
    waiting: WaitOptions
    deleting: DeleteOptions


def converge(task: Task) -> Json:
    params = task.params
    options = typed(Options, params, waiting=typed(WaitOptions, params), deleting=typed(DeleteOptions, params))
    declared = Declared(task, "ApplicationSet", options.ignore_fields)
    state = _SetState(ArgoCD(task), declared, options)
    return state.absent() if options.state == "absent" else state.present()


class _SetState:
    def __init__(self, argocd: ArgoCD, declared: Declared, options: Options) -> None:
        self._argocd, self._task, self._declared, self._options = argocd, argocd.task, declared, options
        self._name = declared.name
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
        deletions: list[ApplicationDelete] = []
        plan: list[Item] = []

        def write(permit: Permit) -> None:
            for each in deletions:
                each.prepare()
            self._write(manifest, permit)

        change = Change(self._subject, comparable(live), comparable(manifest), write)
        if change.needed:
            schema.check(self._argocd, "ApplicationSet", manifest["spec"])
        if change.needed and live:
            deletions, plan = self._dropped(live, manifest)
        return {**carry_out(self._task, [change]), "plan": shown(plan)}

    def _dropped(self, live: Json, manifest: Json) -> tuple[list[ApplicationDelete], list[Item]]:
        """Plan the deletes with which the controller will answer a change. One that may follow is checked as well."""
        allows_deletes_again = _forbids_deletes(live) and not _forbids_deletes(manifest)
        if equivalent(_naming(live), _naming(manifest)) and not allows_deletes_again:
            return [], []
        if not (apps := [app for app in self._generated(live) if not app.terminating]):
            return [], []
        try:
            found = self._argocd.send("POST", "/applicationsets/generate", {"applicationSet": manifest}).data
        except RequestError as error:
            self._task.warn(
                f"Argo CD {self._argocd.version} does not tell what the {self._subject} will generate, "
                f"so each of its Applications is checked as if the change deleted it. It says: {error.quote}"
            )
            return [self._deletion(app, preserving=False) for app in apps], []
        staying = {Application(each).name for each in found.get("applications") or []}
        deletions = [self._deletion(app, preserving=False) for app in apps if app.name not in staying]
        # The controller's flags, which no API shows, may overrule the set's policy. So those are checked, not planned.
        planned = [] if _forbids_deletes(manifest) else deletions
        return deletions, [item for each in planned for item in each.intended().plan]

    def absent(self) -> Json:
        live, options = self._read(), self._options.deleting
        if options.uid and live and live["metadata"]["uid"] != options.uid:
            return {"changed": False, **Outcome(options.uid).result()}
        preserving = _preserves(live)
        if live and preserving and not self._task.check_mode:
            self._await_finalizers_gone(live)
        # Each is planned, and may refuse, before the set's delete starts all their cascades.
        apps = self._generated(live)
        deletions = [self._deletion(app, preserving=preserving) for app in apps]

        def delete(permit: Permit) -> None:
            for each in deletions:
                each.prepare()
            self._argocd.request("DELETE", self._path, query=self._query, accept=[404], permit=permit)

        result = carry_out(self._task, [Change(self._subject, comparable(live), None, delete)])
        watching = options.wait and not self._task.check_mode
        spared = self._spared(live, apps, watching=watching)
        total = Outcome(
            live["metadata"]["uid"] if live else None,
            retained=[app.as_resource("the set's policy keeps its Applications") for app in spared],
            finished=options.wait,
        )
        for app, each in zip(apps, deletions):
            if app not in spared:
                total = total.joined(each.run(NoJournal()) if watching else each.predict())
        if watching and live:
            self._await_end(live)
            # The set may have made more between the plan and its end.
            for app in [app for app in self._generated(live) if app.uid not in {each.uid for each in apps}]:
                total = total.joined(self._deletion(app, preserving=preserving).run(NoJournal()))
        total = total.accepted(self._name, force=options.force) if options.wait else total
        self._task.warn(*total.warnings(self._name))
        return {
            **result,
            **total.result(),
            "changed": result["changed"] or (options.wait and bool(apps)),
            "applications": [app.name for app in apps],
            "msg": total.summary(self._name, check_mode=self._task.check_mode),
        }

    def _deletion(self, app: Application, *, preserving: bool) -> ApplicationDelete:
        cascade = app.terminating or (app.cascades and not preserving)
        options = dataclasses.replace(self._options.deleting, cascade=cascade)
        return ApplicationDelete(AppHandle(self._argocd, app), options, with_owner=True)

    def _await_finalizers_gone(self, live: Json) -> None:
        """preserveResourcesOnDeletion works only once the controller has taken the finalizer off each Application."""
        late: list[Application] = []

        def look() -> bool | Pending:
            late[:] = [app for app in self._generated(live) if app.cascades and not app.terminating]
            return not late or Pending(
                "waiting for its Applications to lose their finalizer", {"applications": -len(late)}, soon=True
            )

        def diagnose() -> Diagnosis:
            blockers = [app.as_resource("it still has the resources finalizer") for app in late]
            advice = f"Nothing was deleted. Let the set's policy update its Applications, and {_CONTROLLER_IS_IDLE}."
            return Diagnosis(blockers, advice=advice, patience=CONTROLLER_SECONDS)

        self._wait(f"delete of the {self._subject}", diagnose).until(look)

    def _spared(self, live: Json | None, apps: list[Application], *, watching: bool) -> list[Application]:
        """Under a policy that forbids deletes, a set with the resources finalizer disowns its Applications."""
        if not live or CASCADE_FINALIZER not in (live["metadata"].get("finalizers") or []):
            return []
        if not watching:
            return apps if _forbids_deletes(live) else []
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
        waiting = self._options.waiting
        for app in [app for app in self._generated(dying) if app.terminating]:
            if not waiting.awaits_delete:
                raise create_gate.terminating(self._argocd, app)
            create_gate.await_cascade(self._argocd, app, waiting)
        if dying and not waiting.awaits_delete:
            raise delete_in_progress(self._name, f"started at {dying['metadata']['deletionTimestamp']}", Diagnosis())
        if dying and not self._task.check_mode:
            self._await_end(dying)

    def _write(self, manifest: Json, permit: Permit) -> None:
        stored = self._argocd.request(
            "POST", "/applicationsets", manifest, query={"upsert": "true"}, permit=permit
        ).data
        metadata = stored["metadata"]
        if metadata.get("deletionTimestamp"):
            raise delete_in_progress(self._name, f"started at {metadata['deletionTimestamp']}", Diagnosis())
        self._declared.confirm(manifest, stored)
        if set(metadata.get("finalizers") or []) != set(manifest["metadata"]["finalizers"]):
            what = f"Argo CD {self._argocd.version} stored the {self._subject}, but left its finalizers as they were"
            raise InputError(what, advice="Older versions take them only at creation. Set them through Kubernetes.")

        def is_cached() -> bool | Pending:
            """The next task must not plan a delete from the spec before."""
            found = (self._read() or {}).get("metadata", {})
            outdated = found.get("uid") == metadata["uid"] and found["generation"] < metadata["generation"]
            return not outdated or Pending("waiting for Argo CD to see the change", soon=True)

        self._wait(f"the change of the {self._subject}", lambda: Diagnosis(patience=CONTROLLER_SECONDS)).until(
            is_cached
        )

    def _await_end(self, dying: Json) -> None:
        def look() -> bool | Pending:
            found = self._read()
            return not found or found["metadata"]["uid"] != dying["metadata"]["uid"] or Pending("deleting", soon=True)

        cause = Diagnosis(cause=f"A finalizer holds it; {_CONTROLLER_IS_IDLE}")
        self._wait(f"delete of the {self._subject}", lambda: cause).until(look)

    def _wait(self, goal: str, diagnose: Callable[[], Diagnosis]) -> Wait:
        return Wait(self._task, self._name, goal, self._options.waiting.for_delete, diagnose=diagnose)


def _naming(manifest: Json) -> list[object]:
    """Give the fields that decide which Applications a set has."""
    spec = manifest["spec"]
    fields = ("generators", "goTemplate", "applyNestedSelectors", "templatePatch")
    return [dig(spec, "template", "metadata", "name"), *map(spec.get, fields)]


def _forbids_deletes(manifest: Json) -> bool:
    return dig(manifest, "spec", "syncPolicy", "applicationsSync") in ("create-only", "create-update")


def _preserves(live: Json | None) -> bool:
    """A finalizer in the template wins over the policy."""
    in_template = dig(live, "spec", "template", "metadata", "finalizers") or []
    policy = dig(live, "spec", "syncPolicy", "preserveResourcesOnDeletion")
    return bool(policy) and not any(name.startswith(CASCADE_FINALIZER) for name in in_template)
