"""Brings one Application to the state that a task asks for."""

from __future__ import annotations

from ..._base.errors import InputError, LifecycleError
from ..._base.masking import masked
from ..._base.task import Json, Task, dig
from ..._lifecycle.changes import Change, carry_out
from ..._lifecycle.outcome import DeleteOptions, NoJournal, Outcome
from .. import temporary_apps as stand_ins
from ..api import applications, schema
from ..api.application import PROBE, PROTECTED, WITNESS, Application
from ..api.client import ArgoCD
from ..api.handle import AppHandle, GoneError
from ..create_gate import Gate, Passage, await_end_of_delete
from ..declared import Declared, comparable
from ..delete import verify as aftermath
from ..delete.cascade import Teardown
from ..readiness import Readiness


def converge(task: Task) -> Json:
    state = _ApplicationState(task)
    return state.absent() if task.params["state"] == "absent" else state.present()


def described(app: Application) -> Json:
    metadata = {"labels": app.labels, "annotations": app.annotations, "finalizers": app.finalizers}
    return {**app.summary(), **masked({**metadata, "spec": app.spec})}


class _ApplicationState:
    def __init__(self, task: Task) -> None:
        self._task, self._params = task, task.params
        self._declared = Declared(task, "Application")
        self._name = self._declared.name
        in_spec = dig(self._declared.spec, "project")
        if self._params["project"] and in_spec and in_spec != self._params["project"]:
            raise InputError(f"project is {self._params['project']}, but spec.project is {in_spec}")
        self._project = self._params["project"] or (in_spec if isinstance(in_spec, str) else None)
        self._argocd = ArgoCD(task)

    def _find(self, *, only_in_project: bool) -> Application | None:
        find = applications.find_in_project if only_in_project else applications.find
        return find(self._argocd, self._name, self._declared.namespace, self._project)

    def absent(self) -> Json:
        options = DeleteOptions.of(self._params)
        app = self._find(only_in_project=True)
        uid = app and app.annotations.get(WITNESS, app.uid)
        if not app or self._params["uid"] not in (None, uid):
            return {"changed": False, **Outcome(self._params["uid"]).result()}
        changed = options.wait or not app.terminating
        if app.is_stand_in:
            outcome = self._remove_stand_in(app, options)
        else:
            teardown = Teardown(self._argocd, app, options)
            outcome = teardown.predict() if self._task.check_mode else teardown.run(NoJournal())
        if options.wait:
            outcome = outcome.accepted(self._name, force=options.force)
        if warning := outcome.warning(self._name):
            self._task.warn(warning)
        return {**carry_out(self._task, [self._change(app, None)]), **outcome.result(), "changed": changed}

    def _remove_stand_in(self, app: Application, options: DeleteOptions) -> Outcome:
        """A witness is left by a delete that was killed while it checked; a probe by a create, and it owns nothing."""
        outcome = Outcome(app.annotations.get(WITNESS, app.uid))
        if self._task.check_mode:
            return outcome
        if PROBE not in app.annotations:
            return aftermath.judge(self._argocd, app.site, outcome, options, NoJournal(), blind=True)
        stand_ins.remove(AppHandle(self._argocd, app))
        if (found := self._find(only_in_project=False)) and found.uid == app.uid:
            raise GoneError(self._name)
        return outcome

    def present(self) -> Json:
        app = self._find(only_in_project=bool(self._params["project"]))
        if self._params["preflight"]:
            self._check(manifest := self._manifest(None), "POST")
            if self._params["guard"]:
                applications.require_update_right(self._argocd, Application(manifest).site)
            return {
                "changed": False,
                "uid": app and app.uid,
                "application": app and described(app),
                "gate_checked": False,
            }
        while app and app.terminating and not app.is_stand_in:
            self._check(self._manifest(None), None)
            await_end_of_delete(self._argocd, app, self._params)
            app = None if self._task.check_mode else self._find(only_in_project=bool(self._params["project"]))
        if app and app.uid == self._params["uid"] and not app.is_stand_in:
            if not self._task.check_mode:
                raise LifecycleError(
                    "conflict", f"{self._name} is still the incarnation {app.uid}, which was to be replaced"
                )
            app = None
        return self._update(app) if app and not app.is_stand_in else self._create(app)

    def _manifest(self, app: Application | None) -> Json:
        manifest = self._declared.manifest(app.raw if app else None)
        project = manifest["spec"].get("project") or self._project or (app.project if app else "default")
        manifest["spec"] = {**manifest["spec"], "project": project}
        annotations = manifest["metadata"]["annotations"]
        if self._params["protected"] is not None:
            annotations.pop(PROTECTED, None)
            annotations.update({PROTECTED: "true"} if self._params["protected"] else {})
        return manifest

    def _change(self, app: Application | None, manifest: Json | None) -> Change:
        return Change(f"Application {self._name}", comparable(app.raw if app else None), comparable(manifest))

    def _check(self, manifest: Json, rehearsal: str | None) -> None:
        schema.check(self._argocd, "Application", manifest["spec"])
        _require_fields(manifest["spec"])
        if rehearsal:
            applications.rehearse(self._argocd, manifest, validate=self._params["validate"], method=rehearsal)

    def _create(self, stand_in: Application | None) -> Json:
        manifest = self._manifest(None)
        # The real run needs no rehearsal: its first write is validated in the same way.
        self._check(manifest, "POST" if self._task.check_mode else None)
        result = carry_out(self._task, [self._change(None, manifest)])
        if self._task.check_mode:
            return {**result, "uid": None, "inherited": [], "gate_checked": False}
        gate = Gate(self._argocd, self._params, manifest, validate=self._params["validate"])
        passage = gate.pass_through(stand_in) if self._params["guard"] or stand_in else gate.create_unguarded()
        self._declared.confirm(manifest, passage.handle.app.raw)
        return {**result, **self._reach(passage, changed=True)}

    def _update(self, app: Application) -> Json:
        manifest = self._manifest(app)
        result = carry_out(self._task, [self._change(app, manifest)])
        handle = AppHandle(self._argocd, app)
        if result["changed"]:
            self._check(manifest, "PUT")
        if result["changed"] and not self._task.check_mode:
            written = handle.replace(self._edited)
            if written.terminating:
                raise GoneError(self._name)
            self._declared.confirm(self._manifest(written), written.raw)
        return {**result, **self._reach(Passage(handle), changed=result["changed"])}

    def _edited(self, latest: Application) -> Json:
        if latest.terminating:
            raise GoneError(self._name)
        return self._manifest(latest)

    def _reach(self, passage: Passage, *, changed: bool) -> Json:
        readiness = Readiness(passage.handle, self._params, changed=changed)
        if self._task.check_mode:
            app, changed = passage.handle.app, changed or readiness.needs_sync()
        else:
            app, changed = readiness.reach(), readiness.changed
        return {"changed": changed, "uid": app.uid, "application": described(app), **passage.result()}


def _require_fields(spec: Json) -> None:
    if not (dig(spec, "destination", "server") or dig(spec, "destination", "name")):
        raise InputError("spec.destination needs a server or a name")
    listed = spec.get("sources")
    if not listed and spec.get("source") is None and not spec.get("sourceHydrator"):
        raise InputError("spec.source is missing", advice="Give source, or a list in sources.")
    for index, source in enumerate(listed or [spec.get("source")]):
        if not dig(source, "repoURL") and not spec.get("sourceHydrator"):
            raise InputError(f"spec.{f'sources[{index}]' if listed else 'source'}.repoURL is missing or empty")
