"""What happened in a soak: the objects' lives, the tasks, the hand edits and the freezes."""

import collections
import dataclasses
import math

CLAIM = "PersistentVolumeClaim"
# A watch lags behind the API server.
LAG_SECONDS = 3.0
# Argo CD's view lags further, and a task sees a cluster only through it.
FRESH_SECONDS = 10.0
REFUSALS = ("protected", "not_owned", "invalid_input", "sync_window", "operation_in_progress")


@dataclasses.dataclass(eq=False)
class Life:
    """One object from birth to end. Revisions are etcd's, which orders the events of all kinds."""

    kind: str
    name: str
    uid: str
    # The Application that it first belonged to. One that a person made has none.
    owner: str | None
    born: float
    born_revision: int
    namespace: str = ""
    # An Application that is no probe, witness or preview. It counts as born when it becomes real.
    real: bool = False
    # The StatefulSet that made a claim.
    maker: str | None = None
    # The chart says Delete=false.
    guarded: bool = False
    # It has borne the mark with which the product retains data.
    marked: bool = False
    protected_since: float = math.inf
    overwritten: float = math.inf
    # The time and the new owner of each change of its tracking mark.
    takeovers: list = dataclasses.field(default_factory=list)
    doomed: float = math.inf
    doomed_revision: float = math.inf
    gone: float = math.inf
    gone_revision: float = math.inf

    @property
    def source(self):
        """The rendered object that it is there for."""
        return ("StatefulSet", self.maker) if self.maker else (self.kind, self.name)

    @property
    def is_preview(self):
        return self.kind == "Application" and not self.real and "-preview-" in self.name

    @property
    def may_stay(self):
        return bool(self.maker or self.guarded or self.marked)

    def __str__(self):
        return f"{self.kind} {self.name} ({self.uid}) of {self.owner or 'nobody'}"


@dataclasses.dataclass(eq=False)
class Done:
    """One task. `renders` has the kind and name of all that its values render, if it gave any."""

    kind: str
    params: dict
    started: float
    ended: float
    # None for a job that was killed.
    result: dict | None
    renders: frozenset | None = None

    @property
    def subject(self):
        return self.params.get("code") or self.params["name"]

    @property
    def deletes(self):
        return self.params.get("state") == "absent"

    @property
    def deploys(self):
        return not (self.deletes or self.params.get("preflight"))

    @property
    def ended_well(self):
        return self.result is not None and not self.result.get("failed")

    @property
    def concluded(self):
        return self.ended_well and self.params.get("wait", True)

    @property
    def reason(self):
        return (self.result or {}).get("reason")

    @property
    def outcome(self):
        if not self.ended_well:
            return self.reason or "killed"
        return "forced" if self.result.get("forced") else "changed" if self.result["changed"] else "unchanged"

    def lists(self, life, *parts):
        """Go by name: self-heal may have made the object anew, and a list from a blind Argo CD has no uids."""
        result = self.result or {}
        going = [each for each in result.get("plan") or [] if each["action"] in ("delete", "prune")]
        entries = [each for part in parts for each in (going if part == "plan" else result.get(part) or [])]
        return any((each["kind"], each["name"]) == (life.kind, life.name) for each in entries)


@dataclasses.dataclass(eq=False)
class Edit:
    """What a person did: a commit that adds or removes rendered objects, or the deletion of one uid."""

    kind: str
    subject: str
    started: float
    ended: float
    added: frozenset = frozenset()
    removed: frozenset = frozenset()
    deleted: str | None = None


Freeze = collections.namedtuple("Freeze", "server started ended")


class History:
    def __init__(self, lives, done, edits=(), freezes=()):
        self.lives, self.done, self.edits, self.freezes = list(lives), list(done), list(edits), list(freezes)
        self.by_uid = {life.uid: life for life in self.lives}
        self._tasks, self._incarnations = collections.defaultdict(list), collections.defaultdict(list)
        for each in sorted(self.done, key=lambda each: each.started):
            self._tasks[each.subject].append(each)
        for life in sorted(self.lives, key=lambda life: life.born_revision):
            self._incarnations[life.name] += [life] if life.real else []
        # Stand-ins own nothing, and come and go as the product pleases.
        self.objects = [life for life in self.lives if life.real or life.kind != "Application"]

    def tasks(self, subject):
        return self._tasks[subject]

    def incarnation(self, name, revision):
        """The latest Application of a name as of a revision, even if it has gone since."""
        return next((app for app in reversed(self._incarnations[name]) if app.born_revision < revision), None)

    def lineage(self, life):
        """The names whose delete takes an object along: its own if an Application, its owner's, that one's parent's."""
        names, owner = [life.name] if life.real else [], life.owner
        while owner and owner not in names:
            names.append(owner)
            app = self.incarnation(owner, life.born_revision)
            owner = app and app.owner
        return names

    def in_sight(self, moment):
        """The time up to which a task that starts at `moment` can be expected to know the cluster."""
        known = moment - FRESH_SECONDS
        for freeze in sorted(self.freezes, key=lambda freeze: -freeze.started):
            if freeze.started < moment and freeze.ended > known:
                known = min(known, freeze.started - FRESH_SECONDS)
        return known

    def in_force(self, subject, moment):
        """The deploying tasks that may still have an effect at `moment` or later."""
        tasks, known = self.tasks(subject), self.in_sight(moment)
        final = [each for each in tasks if each.concluded and each.ended < known and _replaces_all(each)]
        since = max((each.started for each in final), default=-math.inf)
        return [each for each in tasks if each.deploys and each.ended >= since]

    def wanted(self, subject, key, moment):
        """Whether a tenant had set out to render an object by `moment`."""
        tasks = [each for each in self.in_force(subject, moment) if each.started < moment + LAG_SECONDS]
        since = min((each.started for each in tasks), default=-math.inf)
        for each in tasks:
            refused = each.reason in (*REFUSALS, "leftovers_present") and each.ended < self.in_sight(moment)
            # A restore brings back values that we do not know.
            if not refused and (each.params.get("reuse_data") if each.renders is None else key in each.renders):
                return True
        return any(
            each.subject == subject and key in each.added and each.ended > since and each.started < moment + LAG_SECONDS
            for each in self.edits
        )


def _replaces_all(done):
    return done.result["changed"] and (done.deletes or (done.deploys and done.renders is not None))
