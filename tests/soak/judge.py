"""Watches Kubernetes during the soak, and afterwards holds each result against what really happened."""

import collections
import contextlib
import dataclasses
import math
import threading
import time

from ..integration.subjects import NAMESPACE, Tenant

KINDS = ("Application", "PersistentVolumeClaim", "ConfigMap", "Deployment", "Service")
# A watch lags behind the API server.
LAG_SECONDS = 2.0
EXPECTED = {
    *("delete_in_progress", "operation_in_progress", "leftovers_present", "not_found"),
    *("stalled", "timeout", "lease_lost", "unreachable", "conflict"),
}


@dataclasses.dataclass
class Life:
    """Revisions are etcd's, which orders the events of all kinds."""

    kind: str
    code: str
    uid: str
    born_revision: int
    real: bool = False
    real_revision: float = math.inf
    doomed: float = math.inf
    gone: float = math.inf
    gone_revision: float = math.inf


class Judge:
    def __init__(self, lab, codes):
        self._lab, self._codes, self._lives = lab, codes, {}
        for kind in KINDS:
            threading.Thread(target=self._follow, args=(kind,), daemon=True).start()

    def uids(self, code):
        return [life.uid for life in list(self._lives.values()) if life.code == code and life.real]

    def violations(self, done):
        time.sleep(LAG_SECONDS)
        by_code = collections.defaultdict(list)
        for each in done:
            by_code[each.params["code"]].append(each)
        for code, operations in by_code.items():
            for check in (self._inheritance, self._unasked_deletes, self._results):
                yield from (f"{code}: {found}" for found in check(code, operations))

    def _follow(self, kind):
        since, namespace = "0", "argocd" if kind == "Application" else NAMESPACE
        while True:
            # The stream is cut when the lab stops. Any other cut loses nothing, since the next watch resumes.
            with contextlib.suppress(OSError):
                for event, found in self._lab.kube.watch(kind, namespace, resourceVersion=since):
                    since = found["metadata"]["resourceVersion"]
                    self._note(kind, event, found["metadata"])
            time.sleep(0.1)

    def _note(self, kind, event, metadata):
        code, revision = (
            metadata["name"].removesuffix("-data").removesuffix("-config"),
            int(metadata["resourceVersion"]),
        )
        if code not in self._codes:
            return
        life = self._lives.setdefault(metadata["uid"], Life(kind, code, metadata["uid"], revision))
        marks = metadata.get("annotations") or {}
        if (
            kind == "Application"
            and not life.real
            and not marks.keys() & {"gitops.lifecycle/probe", "gitops.lifecycle/witness"}
        ):
            life.real, life.real_revision = True, revision
        if event == "DELETED" or "deletionTimestamp" in metadata:
            life.doomed = min(life.doomed, time.time())
        if event == "DELETED":
            life.gone, life.gone_revision = time.time(), revision

    def _of(self, code, *, applications):
        return [
            life
            for life in self._lives.values()
            if life.code == code and (life.real if applications else life.kind != "Application")
        ]

    def _inheritance(self, code, operations):
        for app in self._of(code, applications=True):
            for held in self._of(code, applications=False):
                if held.born_revision < app.real_revision < held.gone_revision:
                    yield f"promise 1: {app.uid} began while the earlier {held.kind} {held.uid} was still there"

    def _unasked_deletes(self, code, operations):
        for app in self._of(code, applications=True):
            deletes = [
                each
                for each in operations
                if each.params.get("state") == "absent" and each.params.get("uid") in (None, app.uid)
            ]
            # A delete that did not end well may be finished by another job.
            possible = [
                each
                for each in deletes
                if each.started < app.doomed and (each.result or {}).get("uid") in (None, app.uid)
            ]
            if app.doomed < math.inf and not any(
                each.ended > app.doomed - LAG_SECONDS or not _ended_well(each) for each in possible
            ):
                yield f"promise 3: {app.uid} was deleted, and no job had set out to delete it"

    def _results(self, code, operations):
        for each in operations:
            result = each.result or {}
            if result.get("failed") and result["reason"] not in EXPECTED:
                yield f"{each.kind} failed oddly: {result['reason']}: {result['msg']}"
            app = self._lives.get(result.get("uid"))
            if _ended_well(each) and each.params.get("state") != "absent" and not app:
                yield f"{each.kind} reported {result['uid']}, which Kubernetes has never shown"
            if not _ended_well(each) or not app:
                continue
            if each.params.get("state") != "absent":
                if app.doomed < each.started:
                    yield f"promise 1: {each.kind} reported {app.uid}, whose delete had begun before"
            elif result["finished"] and (result["changed"] or "uid" not in each.params):
                yield from self._proof(code, each, app)

    def _proof(self, code, delete, app):
        listed = {each["uid"] for each in delete.result["leftovers"]}
        for life in [app, *self._of(code, applications=False)]:
            if (
                life.born_revision < app.gone_revision
                and life.gone > delete.ended + LAG_SECONDS
                and life.uid not in listed
            ):
                yield f"promise 2: {delete.kind} of {app.uid} ended, and did not list the {life.kind} {life.uid}"

    def final_state(self, code):
        """After a last, undisturbed delete, nothing is left and the repository is dealt with."""
        tenant = Tenant(self._lab, code)
        record, repo = tenant.record(), tenant.repo()
        if alive := [life.kind for life in self._lives.values() if life.code == code and life.gone == math.inf]:
            yield f"{code}: promise 5: {alive} outlived the last delete"
        if record and (record["lease"] or record["remains"] or _is_open(record["operation"])):
            yield f"{code}: promise 5: the ledger is not closed: {record['operation']}"
        if repo and not repo["archived"]:
            yield f"{code}: promise 4: the repository is not archived"


def _ended_well(done):
    return done.result is not None and not done.result.get("failed")


def _is_open(operation):
    """A force that left nothing, or a failure that touched nothing, leaves the last delete nothing to write."""
    abandoned = operation["status"] == "failed" and operation["begun"] and not operation["sweep"]
    return abandoned or operation["status"] in ("running", "pending")
