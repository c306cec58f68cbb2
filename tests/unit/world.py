"""What the engine's steps leave behind them, kept in memory, so that a job can be killed at each step in no time.

It is no model of Argo CD: a step only has the effect that its name promises. The lab tests show that the real ones do.
"""

import contextlib
import dataclasses
import itertools

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import LifecycleError
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.task import Task
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.waiting import Diagnosis
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide import fates, proof, takeover
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide.checks import comes_back
from ansible_collections.gitops.lifecycle.plugins.module_utils._engine.converge import converge
from ansible_collections.gitops.lifecycle.plugins.module_utils._engine.create import create
from ansible_collections.gitops.lifecycle.plugins.module_utils._engine.delete import Deletion, absent
from ansible_collections.gitops.lifecycle.plugins.module_utils._engine.desired import Desired
from ansible_collections.gitops.lifecycle.plugins.module_utils._engine.subject import Subject
from ansible_collections.gitops.lifecycle.plugins.module_utils._engine.turn import await_turn, unless_replaced
from ansible_collections.gitops.lifecycle.plugins.module_utils._engine.update import update
from ansible_collections.gitops.lifecycle.plugins.module_utils._ledger import codec
from ansible_collections.gitops.lifecycle.plugins.module_utils._ledger.none import NoLedger
from ansible_collections.gitops.lifecycle.plugins.module_utils._ledger.store import Entry
from ansible_collections.gitops.lifecycle.plugins.module_utils._model import steps
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.application import LEDGER, PROBE, Application
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.evidence import NO, YES, Cause, known, unknown
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.freeze import Freeze
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.goal import Reached
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.objects import Effects, Holdings, Inventory
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.operation_options import OperationOptions
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.options import DeleteOptions, WaitOptions
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.outcome import Outcome
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.plan import (
    NAMED_BY_TASK,
    Action,
    Hazard,
    Item,
    volumes_in,
)
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.record import Record
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.site import same_cluster

from . import snapshots
from .snapshots import NAME
from .test_waiting import Clock

HEALTHY = snapshots.application("healthy", spec={"source": {"helm": None}})
# One that a delete takes, a Secret, a volume of the chart's own, and a StatefulSet with its claim.
KINDS_OF_OBJECT = ("shop-config", "shop", "shop-files", "shop-db", "data-shop-db-0")
OBJECTS = [each for each in snapshots.inventory("healthy").objects if each.resource.name in KINDS_OF_OBJECT]
DEAD = unknown(Cause.CLUSTER_DOWN, "the cluster is dead")
PASSWORD = {("", "Secret", "tenants", NAME): frozenset(["key"])}


def refusal(task, *arguments, **options):
    with pytest.raises(LifecycleError) as caught:
        task(*arguments, **options)
    return caught.value


class Killed(BaseException):
    pass


class World:
    def __init__(self, *, has_ledger=True):
        self.app, self.objects, self.deployed = None, {}, None
        self.ledger = Ledger(self) if has_ledger else NoLedger()
        self.writes, self.waits = [], []
        # Called with the name of each write, before it lands and after.
        self.around = lambda name: None
        # What the servers answer.
        self.effects, self.freezes, self.passwords, self.accepts = Effects(), [Freeze()], {}, YES
        self.is_held, self.is_dead, self.hides_claims, self.refusal = False, False, False, None
        self._uids = map("uid-{}".format, itertools.count())

    @contextlib.contextmanager
    def writing(self, name):
        self.around(name)
        yield
        self.writes.append(name)
        self.around(name)

    def after(self, task):
        """Run a task that only sets the scene."""
        task()
        self.writes.clear()
        return self

    @property
    def steps(self):
        return [each for each in self.writes if each != "record"]

    def kill_at(self, moment):
        moments = itertools.count()

        def around(name):
            if next(moments) == moment:
                raise Killed

        self.around = around

    def fail_at(self, step, error):
        def around(name):
            if name == step:
                raise error

        self.around = around

    @property
    def record(self):
        return self.ledger.read(NAME).record

    @property
    def uids(self):
        return {key[3]: each.resource.uid for key, each in self.objects.items()}

    def store(self, manifest, uid=None):
        status = self.app.status if uid else {}
        metadata = {**manifest["metadata"], "uid": uid or next(self._uids)}
        self.app = Application({**manifest, "metadata": metadata, "status": status})

    def patch(self, **patch):
        self.app = Application(snapshots.merged(self.app.raw, patch))

    def deploy(self):
        for each in OBJECTS:
            made = dataclasses.replace(each.resource, uid=next(self._uids))
            self.objects.setdefault(made.key, dataclasses.replace(each, resource=made))
        self.app = Application({**self.app.raw, "status": HEALTHY.status})
        self.deployed = self.app.spec

    def begin_cascade(self):
        self.patch(metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})

    def end_cascade(self, going=None):
        going = (
            fates.going(fates.decide(Inventory([*self.objects.values()]), fates.AS_MARKED)) if going is None else going
        )
        self.objects = {key: each for key, each in self.objects.items() if key not in {one.key for one in going}}
        self.app = self.deployed = None

    def present(self, revision="v1", *, desired=None, **options):
        def flow(subject):
            wanted = (desired or Wanted)(subject, revision)
            if subject.options.preflight:
                return (yield from create(subject, wanted))
            app = unless_replaced(subject, (yield from await_turn(subject, Deletion)))
            return (yield from update(subject, wanted, app) if app else create(subject, wanted))

        return converge(self._looking(options), flow)

    def absent(self, **options):
        return absent(self._looking(options), lambda subject: Deletion(subject, subject.options))

    def _looking(self, given):
        def typed(kind, *more):
            return kind(
                *more, **{each.name: given[each.name] for each in dataclasses.fields(kind) if each.name in given}
            )

        previews = given.get("preview", False)
        self.task = Task({}, given.get("check", previews), clock=Clock(), previews=previews)
        given = {"inherits": not self.ledger.mark, **given}
        options = typed(OperationOptions, typed(WaitOptions), typed(DeleteOptions))
        return lambda: Shop(self, options)


class Ledger(NoLedger):
    """It keeps the stored form, so a killed job loses all that it has not saved."""

    mark = "kubernetes:argocd"

    def __init__(self, world):
        self.world, self.content, self.version, self.age, self.room, self.doubt = world, None, 0, 0, "", ""

    def read(self, code):
        record = codec.decode(self.content, code) if self.content else Record(code)
        return Entry(record, str(self.version), 0, self.age)

    def latest(self, entry):
        return self.read(NAME)

    def owns(self, mark):
        return mark == self.mark

    def has_run_out(self, entry):
        return not entry.is_held

    def lacks_room(self, record):
        return self.room

    def doubts_identity(self, entry):
        return self.doubt

    def put(self, record):
        self.content, self.version, self.age = codec.encode(record), self.version + 1, 0

    def _write(self, entry, record):
        with self.world.writing("record"):
            if entry.version != str(self.version):
                return None
            self.put(record)
        return self.read(NAME)


class Wanted(Desired):
    def __init__(self, subject, revision):
        super().__init__(subject)
        self.spec = snapshots.merged(
            HEALTHY.spec, revision if isinstance(revision, dict) else {"source": {"targetRevision": revision}}
        )

    def manifest(self, live):
        marks = {**(live.annotations if live else {}), **({LEDGER: mark} if (mark := self.subject.ledger.mark) else {})}
        return {"metadata": {"name": NAME, "namespace": "argocd", "annotations": marks}, "spec": self.spec}

    def rehearse(self, manifest, live):
        if self.subject.world.refusal:
            raise self.subject.world.refusal

    def specs(self, new):
        return iter(())

    def result(self, app):
        return {}


class Shop(Subject):
    name = NAME

    def __init__(self, world, options):
        self.world = world
        super().__init__(world.task, world.ledger, {"user": "night-shift"}, options, NAME)

    def _find(self):
        return self.world.app

    def latest(self):
        return self.world.app

    def located(self, site):
        return site

    def same_cluster(self, one, other):
        return same_cluster(one, other, both_in_use=False)

    def can_reach(self, site):
        return not self.world.is_dead

    def accepts(self, site):
        return self.world.accepts

    def would_be_undone(self, live, new):
        return comes_back.risk(live, None)

    def freeze(self, site, live):
        answers = self.world.freezes
        return answers.pop(0) if len(answers) > 1 else answers[0]

    def foresee(self, desired, live, new):
        return self.world.effects

    def look_through_probe(self, desired, inherited):
        items = [takeover.item(self.latest(), each, "", NO, Hazard.EARLIER_DATA) for each in inherited]
        return dataclasses.replace(self.world.effects, items=items + self.world.effects.items)

    def predict(self, goal):
        return Reached(changed=self.world.deployed != self.world.app.spec)

    def claims(self, known):
        return [each.resource for each in self.world.objects.values() if each.is_claim] or known

    def hidden_claims(self, site, resources):
        return []

    def plan_cascade(self, options, earlier, secrets=()):
        return Cascade(self.world, options, earlier, secrets)

    def plan_sweep(self, left):
        return [Item(each, Action.DELETE, YES) for each in left.leftovers]

    def holdings(self, going=()):
        found = Inventory([*self.world.objects.values()])
        return Holdings(self.world.app, found, [each.resource for each in found.volumes])

    def diagnose_delete(self):
        return Diagnosis()

    def await_release(self, stall_timeout):
        self.world.waits.append("lease")
        self.world.ledger.age = 10**6
        self.world.around("waiting")

    def await_cascade(self, stall_timeout):
        self.world.waits.append("cascade")
        self.world.end_cascade()

    def carriers(self):
        world = self.world
        effects = {
            steps.Probe: self._probe,
            steps.Promote: lambda step: world.store(step.manifest, world.app.uid),
            steps.Create: lambda step: world.store(step.manifest),
            steps.PutApplication: lambda step: world.store(step.edit(world.app), world.app.uid),
            steps.EndSync: lambda step: None,
            steps.RemoveTemporary: lambda step: world.end_cascade([]),
        }

        def writing(step):
            self.lease.fence()
            with world.writing(type(step).__name__):
                return effects[type(step)](step)

        idle = {steps.RemovePreviews: lambda step: None, steps.Retain: lambda step: None, steps.Unmark: self._unmark}
        return {**dict.fromkeys(effects, writing), **idle, steps.Deploy: self._deploy, steps.Verify: self._verify}

    def _probe(self, step):
        assert not self.world.app or self.world.app.is_temporary, "a create has landed on an Application"
        self.world.store(Application(step.manifest).annotated({PROBE: "true"}))
        return self.world.app, [each.resource for each in self.world.objects.values()], True

    def _deploy(self, step):
        if self.world.deployed == self.world.app.spec:
            return Reached()
        if not step.goal.may_write:
            return Reached(needs_lease=True)
        with self.world.writing("Deploy"):
            self.world.deploy()
        return Reached(changed=True, pruned=[each for each in self.world.effects.items if each.goes])

    def _unmark(self, step):
        there = [each for each in step.left.deleted if each.key in self.world.objects]
        with self.world.writing("Unmark"):
            return Outcome(unobserved=volumes_in(there)) if self.world.hides_claims else Outcome(deleted=there)

    def _verify(self, step):
        world, intended = self.world, step.intended
        if world.is_dead:
            return proof.unproved(intended, DEAD)
        if step.sweeps and intended.sweepable and not world.is_held:
            with world.writing("Sweep"):
                world.objects = {
                    key: each
                    for key, each in world.objects.items()
                    if each.resource.uid not in {one.uid for one in intended.deleted}
                }
        return intended.but(seen=YES).proved(lambda each: known(each.key not in world.objects))


class Cascade:
    """The fates are the product's own."""

    can_begin_at_once, has_written = False, False

    def __init__(self, world, options, earlier, secrets):
        self.world, self.options, app = world, options, world.app
        self.passwords = world.passwords
        rules = fates.rules_of(options, earlier.retained, [*secrets, *world.passwords])
        self.fates = fates.decide(Inventory([*world.objects.values()]), rules)
        itself = Item(app.as_resource(), Action.DELETE, NAMED_BY_TASK, (comes_back.risk(app, None),))
        self.items = [itself, *(fate.item for fate in self.fates)]
        self.outcome = Outcome(app.uid, fates.going(self.fates), retained=fates.retained(self.fates))

    def intended(self):
        return self.outcome

    def predict(self):
        return self.outcome.but(finished=self.options.wait)

    def run(self, journal):
        world, outcome = self.world, self.outcome
        journal.fence()
        if world.refusal:
            raise world.refusal
        journal.beginning(outcome.deleted, outcome.retained)
        with world.writing("Delete"):
            self.has_written = True
            world.begin_cascade()
        if not self.options.wait:
            return self.predict()
        if world.is_held and not self.options.force:
            raise LifecycleError("stalled", "held")
        if world.is_held:
            journal.forcing(outcome.deleted)
            outcome = proof.given_up(outcome, None, YES)
        with world.writing("Gone"):
            world.end_cascade(outcome.deleted)
        return outcome
