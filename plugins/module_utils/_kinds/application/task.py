"""Brings one plain Application to the state that a task asks for."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Iterator

from ..._argocd import applications, schema
from ..._argocd.client import ArgoCD
from ..._argocd.handle import AppHandle
from ..._base.advice import remedy
from ..._base.errors import InputError, LifecycleError
from ..._base.manifests import overlaid
from ..._base.options import object_name, typed
from ..._base.task import Json, Task, dig
from ..._decide.comparison import equivalent
from ..._engine import converge as engine
from ..._engine import rollback
from ..._engine.create import create
from ..._engine.delete import Deletion, absent
from ..._engine.desired import Desired
from ..._engine.executor import Flow
from ..._engine.previewing import previewed
from ..._engine.turn import await_turn, unless_replaced
from ..._engine.update import update
from ..._ledger.kubernetes import KubernetesLedger
from ..._ledger.none import NoLedger
from ..._ledger.options import LedgerOptions
from ..._model.application import LEDGER, Application, described, sources_of
from ..._model.goal import Goal
from ..._model.objects import Effects
from ..._model.operation_options import OperationOptions
from ..._model.options import DeleteOptions, WaitOptions
from ..._model.plan import PROTECTED, Step
from ..._model.steps import PutApplication
from ..._model.tracking import app_option
from ..declared import Declared
from . import previous_spec, rename
from .subject import Plain, code_of, warn_of_ledger


@dataclasses.dataclass(frozen=True)
class Options:
    state: str
    ignore_fields: list[str]
    validate: bool
    guard: bool
    project: str | None = None
    renamed_from: str | None = None


def converge(task: Task) -> Json:
    options, chosen = typed(Options, task.params), typed(LedgerOptions, task.params)
    waiting, deleting = typed(WaitOptions, task.params), DeleteOptions.of(task.params)
    asked = typed(OperationOptions, task.params, waiting=waiting, deleting=deleting, inherits=not chosen.ledger)
    declared = Declared(task, "Application", options.ignore_fields)
    _refuse_contradictions(options, asked, declared, chosen)
    in_spec = dig(declared.spec, "project")
    argocd = ArgoCD(task)
    ledger = KubernetesLedger(chosen.cluster(task), chosen.namespace) if chosen.ledger else NoLedger()
    project = options.project or (in_spec if isinstance(in_spec, str) else None)
    finder = applications.find_in_project if options.state == "absent" or options.project else applications.find
    seen: list[Application | None] = [None]
    former = object_name(options.renamed_from, "renamed_from") if options.renamed_from else ""
    if former:
        asked = dataclasses.replace(asked, heir_of=(code_of(argocd, former, declared.namespace).replace("/", "_"),))

    def find() -> Application | None:
        seen.append(finder(argocd, declared.name, declared.namespace, project))
        return seen[-1]

    def look(asked: OperationOptions = asked) -> Plain:
        code = code_of(argocd, declared.name, declared.namespace) if chosen.ledger else declared.name
        return Plain(argocd, ledger, chosen.signed, asked, code, find)

    def present() -> Json:
        return engine.converge(look, lambda subject: _present(subject, PlainDesired(subject, declared, options)))

    def look_at_former() -> Plain:
        code = code_of(argocd, former, declared.namespace) if chosen.ledger else former
        finding = functools.partial(applications.find, argocd, former, declared.namespace, project)
        return Plain(argocd, ledger, chosen.signed, asked, code, finding)

    def renamed() -> Json:
        new = engine.converge(look, _in_turn)
        is_released = engine.converge(
            look_at_former, lambda old: rename.release(old, PlainDesired(new, declared, options))
        )
        result = present()
        app = None if task.check_mode else find()
        is_claimed = bool(app and rename.claim(AppHandle(argocd, app), asked.heir_of))
        return {**result, "changed": result["changed"] or is_released or is_claimed}

    def undo(error: LifecycleError) -> bool:
        if not ((app := find()) and (spec := previous_spec.of(app))):
            return False
        earlier, plain = declared.with_spec(spec), dataclasses.replace(asked, deleting=DeleteOptions())
        engine.converge(
            lambda: look(plain), lambda each: _present(each, PlainDesired(each, earlier, options, app.spec))
        )
        return True

    if options.state == "absent":
        result = previewed(task, lambda: absent(look, lambda subject: Deletion(subject, asked)))
    else:
        result = previewed(task, lambda: rollback.on_failure(task, waiting, renamed if former else present, undo))
    warn_of_ledger(task, seen[-1] if result["changed"] and not chosen.ledger else None)
    return result


def _refuse_contradictions(
    options: Options, asked: OperationOptions, declared: Declared, chosen: LedgerOptions
) -> None:
    in_spec = dig(declared.spec, "project")
    if options.project and in_spec and in_spec != options.project:
        raise InputError(f"project is {options.project}, but spec.project is {in_spec}")
    if options.state == "absent" or asked.preflight:
        asked.deleting.refuse_contradictions()
    asked.refuse_recreate_without_data()
    if asked.forget_leftovers and not chosen.ledger:
        raise InputError("forget_leftovers needs a ledger", advice=remedy("Set", ledger="kubernetes"))
    if options.renamed_from and (options.renamed_from == declared.name or options.state == "absent" or asked.preflight):
        raise InputError("renamed_from needs state: present, no preflight, and another name than the Application's")


def _in_turn(subject: Plain) -> Flow[Plain]:
    yield from await_turn(subject, Deletion)
    return subject


def _present(subject: Plain, desired: PlainDesired) -> Flow[Json]:
    if subject.options.preflight:
        subject.require_ours()
        return (yield from create(subject, desired))
    if subject.facts.state == "deleting":
        # Bad input must not wait for a delete, or finish one.
        desired.check_input(desired.manifest(None))
    app = unless_replaced(subject, (yield from await_turn(subject, Deletion)))
    return (yield from update(subject, desired, app) if app else create(subject, desired))


class PlainDesired(Desired):
    """`failed_spec` is set in a rollback."""

    def __init__(self, subject: Plain, declared: Declared, options: Options, failed_spec: Json | None = None) -> None:
        super().__init__(subject)
        self._argocd, self._declared, self._options, self._failed_spec = subject.argocd, declared, options, failed_spec
        self._waiting = subject.options.waiting
        self.is_guarded, self.is_validated, self.is_rollback = options.guard, options.validate, bool(failed_spec)

    def manifest(self, live: Application | None) -> Json:
        manifest, protected = (
            self._declared.manifest(live.raw if live else None),
            self.subject.options.deleting.protected,
        )
        expected = (self._failed_spec, manifest["spec"])
        if self._failed_spec and not (live and any(equivalent(live.spec, each) for each in expected)):
            what = f"someone else has changed or deleted {self.subject.name} meanwhile"
            raise LifecycleError("conflict", what, advice="That change was kept.")
        project = manifest["spec"].get("project") or self._options.project or (live.project if live else "default")
        manifest["spec"] = {**manifest["spec"], "project": project}
        marks = {} if protected is None else {PROTECTED: "true" if protected else None}
        marks.update({LEDGER: self.subject.mark} if self.subject.ledger.mark else {})
        manifest["metadata"]["annotations"] = overlaid(manifest["metadata"]["annotations"], marks)
        return manifest

    def check_input(self, manifest: Json) -> None:
        schema.check(self._argocd, "Application", manifest["spec"])
        _require_fields(manifest["spec"])
        new = Application(manifest)
        if new.spec.get("sourceHydrator") and (self.is_guarded or self._waiting.wait):
            what = "the create gate and the wait cannot follow an Application with a sourceHydrator"
            raise InputError(what, advice=remedy("To store it without them, set", guard=False, wait=False))
        if new.prunes and app_option("Prune", new) and not self._argocd.tracking.obeys_app_options:
            what = (
                f"Argo CD {self._argocd.version} ignores the sync option Prune of an Application, and would prune all"
            )
            raise InputError(what, advice="Turn automated.prune off, or put the option on each object.")

    def rehearse(self, manifest: Json, live: Application | None) -> None:
        if live:
            self.edited(live, Effects())
        applications.rehearse(self._argocd, manifest, validate=self.is_validated, method="PUT" if live else "POST")

    @property
    def may_render(self) -> bool:
        """A plugin may render by the Application's name in ways that no preview can make up for."""
        sources = sources_of(self._declared.spec or self.subject.latest().spec)
        is_wanted = (self.is_guarded and self.is_validated) or self.is_rollback
        return is_wanted and bool(sources) and not any("plugin" in source for source in sources)

    @property
    def is_pending(self) -> bool:
        app = self.subject.app
        return bool(app and self._waiting.rolls_back and previous_spec.ANNOTATION in app.annotations)

    def specs(self, new: Application) -> Iterator[contextlib.AbstractContextManager[Json | None]]:
        yield contextlib.nullcontext(new.spec)

    def edited(self, latest: Application, effects: Effects) -> Json:
        manifest = self.manifest(latest)
        if self.is_rollback:
            return previous_spec.dropped(Application(manifest))
        return previous_spec.kept(manifest, latest) if self._waiting.rolls_back else manifest

    def confirm(self, sent: Json, stored: Application) -> None:
        self._declared.confirm(sent, stored.raw)

    def goal(self, goal: Goal, effects: Effects) -> Goal:
        return goal.but(is_as_asked=lambda app: equivalent(self.manifest(app)["spec"], app.spec))

    def last_steps(self, app: Application) -> list[Step]:
        return [PutApplication(previous_spec.dropped)] if self._waiting.rolls_back else []

    def preflight(self, new: Application) -> Json:
        if self.is_guarded:
            applications.require_update_right(self._argocd, new.site)
        self.subject.ledger.rehearse()
        return {}

    def result(self, app: Application | None) -> Json:
        return {"application": app and described(app)}


def _require_fields(spec: Json) -> None:
    if not (dig(spec, "destination", "server") or dig(spec, "destination", "name")):
        raise InputError("spec.destination needs a server or a name")
    listed = spec.get("sources")
    if not listed and spec.get("source") is None and not spec.get("sourceHydrator"):
        raise InputError("spec.source is missing", advice="Give source, or a list in sources.")
    for index, source in enumerate(listed or [spec.get("source")]):
        if not dig(source, "repoURL") and not spec.get("sourceHydrator"):
            raise InputError(f"spec.{f'sources[{index}]' if listed else 'source'}.repoURL is missing or empty")
