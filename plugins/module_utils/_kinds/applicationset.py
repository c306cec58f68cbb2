"""Brings one ApplicationSet to the state that a task asks for. Its delete waits for the Applications that it made."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Collection, Iterator
from typing import Callable, cast

from .._argocd import schema, sets
from .._argocd.client import ArgoCD
from .._argocd.handle import AppHandle
from .._argocd.progress import await_cascade
from .._base.errors import InputError, LifecycleError
from .._base.http import segment
from .._base.options import typed
from .._base.task import Json, Task, dig
from .._base.waiting import CONTROLLER_SECONDS, Diagnosis, Pending, Wait
from .._decide.comparison import comparable, equivalent
from .._decide.gate import delete_in_progress
from .._engine.executor import carry_out, execute
from .._model.application import APPLICATION, CASCADE_FINALIZER, Application
from .._model.operation_options import OperationOptions
from .._model.options import DeleteOptions, WaitOptions
from .._model.outcome import Outcome
from .._model.plan import Item, Plan, shown, volumes_in
from .._model.steps import Await, Cascade, Change
from .application import gate as create_gate
from .application.below import Below, generate
from .application.delete import marks
from .application.delete.cascade import ApplicationDelete
from .declared import Declared

_CONTROLLER_IS_IDLE = "check that Argo CD's ApplicationSet controller runs"
VERDICT_SECONDS, QUIET_SECONDS = 10, 2


@dataclasses.dataclass(frozen=True)
class Options:
    state: str
    ignore_fields: list[str]
    adopt: bool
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
        return sets.find(self._argocd, self._name, self._declared.namespace)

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
        planned: list[ApplicationDelete] = []
        changed: list[Item] = []
        options = OperationOptions(self._options.waiting, self._options.deleting, adopt=self._options.adopt)
        below = Below(self._argocd, options)

        def write() -> None:
            for claims in below.outliving:
                marks.retain(AppHandle(self._argocd, claims.app), claims)
            for each in deletions:
                each.prepare()
            self._write(manifest)
            for each in deletions:
                each.release_from_guard()

        change = Change(self._subject, comparable(live), comparable(manifest), write)
        if change.needed:
            schema.check(self._argocd, "ApplicationSet", manifest["spec"])
            specs, changed = self._generate(manifest)
            deletions, planned = self._dropped(live, manifest, specs) if live else ([], [])
            members = self._generated(live) if live else []
            changed += below.of_set(live or {}, manifest, specs, members)
        effects = [*(item for each in deletions for item in each.items), *changed]
        result = carry_out(self._task, [change], Plan(effects, consent=options.consent_to_owners_change))
        judged = live if not change.needed else None if self._task.check_mode else self._await_verdict(live)
        items = [*(item for each in planned for item in each.intended().plan), *changed]
        going = [item.resource for item in items if item.goes]
        if told := [each for each in going if each.key[:2] == APPLICATION or volumes_in([each])]:
            self._task.warn(f"This change of the {self._subject} deletes {', '.join(map(str, told))}.")
        result["plan"] = shown(items)
        if judged and sets.error_of(judged):
            self._require_accepted(judged, result)
        return result

    def _require_accepted(self, judged: Json, result: Json) -> None:
        what = f"the controller reports an error for the {self._subject}"
        if not self._options.waiting.wait:
            self._task.warn(f"Note that {what}: {sets.error_of(judged)}")
            return
        # Its verdict may be minutes old, and from before a project or a cluster was there.
        asked = not self._task.check_mode and sets.refresh(self._argocd, judged)
        if error := sets.error_of(self._await_verdict(judged) if asked else judged):
            advice = "The set is stored. Correct the cause and run again."
            raise LifecycleError("sync_failed", what, quote=error, advice=advice, **result)

    def _generate(self, manifest: Json) -> tuple[dict[str, Json] | None, list[Item]]:
        if "{{" in (dig(manifest, "spec", "template", "spec", "project") or ""):
            what = "Argo CD's API takes no ApplicationSet whose project is a template"
            raise InputError(what, advice="Name one project, or apply this set through Kubernetes.")
        return generate(self._argocd, manifest)

    def _await_verdict(self, before: Json | None) -> Json | None:
        """Conditions name no generation, and a change that is fine may leave them as they are."""
        if not self._options.waiting.wait:
            return None
        conditions = dig(before, "status", "conditions")
        is_due = sets.error_of(before) or not conditions
        deadline = self._task.clock.now() + (VERDICT_SECONDS if is_due else QUIET_SECONDS)

        def look() -> Json | Pending:
            found = self._read() or {}
            has_ended = dig(found, "status", "conditions") != conditions or self._task.clock.now() >= deadline
            return found if has_ended else Pending("waiting for its controller", patient=True, soon=True)

        return self._wait(f"the change of the {self._subject}", Diagnosis).until(look)

    def _dropped(
        self, live: Json, manifest: Json, staying: Collection[str] | None
    ) -> tuple[list[ApplicationDelete], list[ApplicationDelete]]:
        """Plan the deletes with which the controller will answer a change. One that may follow is checked as well."""
        allows_deletes_again = sets.forbids_deletes(live) and not sets.forbids_deletes(manifest)
        if equivalent(_naming(live), _naming(manifest)) and not allows_deletes_again:
            return [], []
        if not (apps := [app for app in self._generated(live) if not app.terminating]):
            return [], []
        if staying is None:
            self._task.warn(
                f"Argo CD does not tell what the {self._subject} will generate, "
                f"so each of its Applications is checked as if the change deleted it."
            )
            return [self._deletion(app, preserving=False) for app in apps], []
        deletions = [self._deletion(app, preserving=False) for app in apps if app.name not in staying]
        # The controller's flags, which no API shows, may overrule the set's policy. So those are checked, not planned.
        return deletions, [] if sets.forbids_deletes(manifest) else deletions

    def _plan_of(self, deletions: list[ApplicationDelete]) -> Plan:
        return Plan([item for each in deletions for item in each.items], consent=self._options.deleting.consent)

    def _follow(self, deletion: ApplicationDelete) -> Outcome:
        plan = self._plan_of([deletion]).but(steps=[Cascade(deletion.subject, deletion.run)])
        return cast(Outcome, execute(self._task, plan))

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

        def delete() -> None:
            for each in deletions:
                each.prepare()
            self._argocd.request("DELETE", self._path, query=self._query, accept=[404])
            for each in deletions:
                each.release_from_guard()

        result = carry_out(
            self._task, [Change(self._subject, comparable(live), None, delete)], self._plan_of(deletions)
        )
        watching = options.wait and not self._task.check_mode
        planned = {app.uid: each for app, each in zip(apps, deletions)}
        # A set with a finalizer outlives its Applications, and may delete them one after the other.
        members = self._dying_members(live) if live and watching and live["metadata"].get("finalizers") else ()
        ended = {app.uid: self._follow(planned[app.uid]) for app in members if app.uid in planned}
        spared = self._spared(live, apps, watching=watching)
        total = Outcome(
            live["metadata"]["uid"] if live else None,
            retained=[app.as_resource("the set's policy keeps its Applications") for app in spared],
            finished=options.wait,
        )
        for app, each in zip(apps, deletions):
            if app not in spared:
                total = total.joined(ended.get(app.uid) or (self._follow(each) if watching else each.predict()))
        if watching and live:
            self._await_end(live)
            # The set may have made more between the plan and its end.
            for app in [app for app in self._generated(live) if app.uid not in {each.uid for each in apps}]:
                total = total.joined(self._follow(self._deletion(app, preserving=preserving)))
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
        # The controller starts the cascade, so nothing can be marked for it to take.
        options = dataclasses.replace(self._options.deleting, cascade=cascade, delete_volumes=None)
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
            return apps if sets.forbids_deletes(live) else []
        # The controller's own flags may set or overrule the policy, so only what it has done can tell.
        fresh = [(app, AppHandle(self._argocd, app).read()) for app in apps]
        return [app for app, found in fresh if found and not (found.terminating or sets.owners(found, self._name))]

    def _generated(self, live: Json | None) -> list[Application]:
        """Without the set, these are what a killed run has left cascading."""
        namespace = self._declared.namespace or self._argocd.settings["controllerNamespace"]
        return sets.members(self._argocd, self._name, namespace, live["metadata"]["uid"] if live else "")

    def _pass_gate(self, dying: Json | None) -> None:
        waiting = self._options.waiting
        for app in [app for app in self._generated(dying) if app.terminating]:
            if not waiting.awaits_delete:
                raise create_gate.terminating(self._argocd, app)
            execute(
                self._task,
                Plan(steps=[Await("cascade", functools.partial(await_cascade, self._argocd, app, waiting.for_delete))]),
            )
        if dying and not waiting.awaits_delete:
            raise delete_in_progress(self._name, f"started at {dying['metadata']['deletionTimestamp']}", Diagnosis())
        if dying and not self._task.check_mode:
            self._await_end(dying)

    def _write(self, manifest: Json) -> None:
        stored = self._argocd.request("POST", "/applicationsets", manifest, query={"upsert": "true"}).data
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
        for app in self._dying_members(dying):
            await_cascade(self._argocd, app, self._options.waiting.for_delete)

    def _dying_members(self, dying: Json) -> Iterator[Application]:
        """Yield each Application once its delete has begun, until the set has gone."""
        seen: set[str] = set()

        def look() -> list[Application] | Pending:
            if not (found := self._read()) or found["metadata"]["uid"] != dying["metadata"]["uid"]:
                return []
            apps = self._generated(dying)
            due = [app for app in apps if app.terminating and app.uid not in seen]
            return due or Pending("deleting", {"applications": -len(apps)}, soon=True)

        cause = Diagnosis(cause=f"A finalizer holds it; {_CONTROLLER_IS_IDLE}", patience=CONTROLLER_SECONDS)
        while apps := self._wait(f"delete of the {self._subject}", lambda: cause).until(look):
            seen.update(app.uid for app in apps)
            yield from apps

    def _wait(self, goal: str, diagnose: Callable[[], Diagnosis]) -> Wait:
        return Wait(self._task, self._name, goal, self._options.waiting.for_delete, diagnose=diagnose)


def _naming(manifest: Json) -> list[object]:
    """Give the fields that decide which Applications a set has."""
    spec = manifest["spec"]
    fields = ("generators", "goTemplate", "applyNestedSelectors", "templatePatch")
    return [dig(spec, "template", "metadata", "name"), *map(spec.get, fields)]


def _preserves(live: Json | None) -> bool:
    """A finalizer in the template wins over the policy."""
    in_template = dig(live, "spec", "template", "metadata", "finalizers") or []
    policy = dig(live, "spec", "syncPolicy", "preserveResourcesOnDeletion")
    return bool(policy) and not any(name.startswith(CASCADE_FINALIZER) for name in in_template)
