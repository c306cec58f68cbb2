"""The ledger in Kubernetes: one ConfigMap for each name, written on the condition of its resourceVersion."""

from __future__ import annotations

import base64
import contextlib
import dataclasses
import functools
import gzip
import hashlib
import zlib
from collections.abc import Iterator

from .._base.clock import parse_time
from .._base.errors import LifecycleError, RequestError
from .._base.http import Reply
from .._base.resources import Resource
from .._base.task import Json, dig
from .._k8s.apply import MANAGER
from .._k8s.client import Cluster, Kind
from .._model.evidence import Cause, Evidence, known, unknown
from .._model.record import ENDED_WELL, Record
from . import codec, summary
from .store import Entry, Ledger

CONFIG_MAPS = Kind("v1", "ConfigMap", "configmaps", True)
# Each record has the first label. The admission guard follows those with the second.
RECORD, DELETING = "gitops.lifecycle/record", "gitops.lifecycle/deleting"
# No version takes a sealed record for one that it may write, since that is under the second name.
FILE, SEALED_FILE = "record.json.gz", "moved.json.gz"
# The second was the default in 1.1.0. A Role there can also change Argo CD's own policies.
DEFAULT_NAMESPACE, FORMER_NAMESPACE = "gitops-lifecycle", "argocd"
MOVE_ADVICE = (
    "Run the playbook ledger_migrate, as an administrator of the cluster. Until then, set ledger_namespace to argocd."
)
# A ConfigMap holds 1 MiB. A delete may come to list each object twice, and with the reason why it stays.
MOST_BYTES = 400_000
_LONGEST_NAME = 253


class KubernetesLedger(Ledger):
    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self.cluster, self.namespace, self.mark = cluster, namespace, f"kubernetes:{namespace}"

    def owns(self, mark: str | None) -> bool:
        """An Application keeps the mark of the namespace that its record has moved from."""
        return mark == self.mark or (
            self.namespace == DEFAULT_NAMESPACE and mark == in_namespace(self.mark, FORMER_NAMESPACE)
        )

    def read(self, code: str) -> Entry:
        with self._unless_still_to_move():
            entry = self.read_even_if_moved(code)
        if not entry.version:
            self.require_moved()
        if entry.record.moved_to:
            what = f"the record of {code} has moved to the ledger {entry.record.moved_to}"
            raise LifecycleError("not_owned", what, advice="All jobs must use one ledger. Leave ledger_namespace out.")
        return entry

    def read_even_if_moved(self, code: str) -> Entry:
        reply = self.cluster.look_up(CONFIG_MAPS, self.namespace, _name_of(code))
        if reply.status == 404:
            return Entry(Record(code), None, self._now(reply), self._now(reply))
        return self._entry(self._decoded(reply.data), reply)

    def has_run_out(self, entry: Entry) -> bool:
        # The server stamps a dry run with its own time too.
        reply = self.cluster.retry(lambda: self._send(entry, entry.record.but(nonces=[]), [404, 409], dryRun="All"))
        if reply.status == 200:
            self._skew += self._now(reply) - _written_at(reply.data)
        return not self.read_even_if_moved(entry.record.code).is_held

    def headlines(self) -> Iterator[tuple[str, Json]]:
        for code, record in self.records(self.mark):
            found = summary.headline(summary.of(record) if record else "")
            yield code, found if found["status"] in ENDED_WELL else {**found, "record": record}

    def records(self, mark: str | None = None) -> Iterator[tuple[str, Record | None]]:
        """Yield each code with its record, or with None if that cannot be read."""
        for each in self._listing():
            if mark in (None, each.manifest["data"].get("mark")):
                try:
                    yield each.manifest["data"]["code"], self._decoded(each.manifest)
                except LifecycleError:
                    yield each.manifest["data"]["code"], None

    def all_records(self) -> dict[str, Record | None]:
        """Those of plain Applications too."""
        marks = (self.mark, self.mark.partition("/")[0])
        return {code: record for code, record in self.records() if not record or record.mark in marks}

    def unlist(self, code: str) -> None:
        """A sealed record that has been copied no longer says that this ledger is in use."""
        patch, path = {"metadata": {"labels": {RECORD: None}}}, CONFIG_MAPS.path(self.namespace, _name_of(code))
        self.cluster.request("PATCH", path, patch, media="merge-patch+json")

    def summaries(self) -> dict[str, str]:
        return {each.manifest["data"]["code"]: each.manifest["data"].get("summary", "") for each in self._listing()}

    def lacks_room(self, record: Record) -> str:
        size = len(_packed(record))
        return f"its record would take {size:,} bytes, and the limit is {MOST_BYTES:,}" if size > MOST_BYTES else ""

    def doubts_identity(self, entry: Entry) -> str:
        """The mark cannot name the cluster, which has other addresses from elsewhere."""
        return "" if entry.version else f"the cluster at {self.cluster.host} has no record of it in {self.namespace}"

    def rehearse(self) -> None:
        """Raise unless this account has each right that the ledger needs."""
        self.require_moved()
        self.try_writes()

    def try_writes(self) -> None:
        entry = self.read_even_if_moved("rehearsal.invalid")
        self.cluster.request("GET", CONFIG_MAPS.path(self.namespace), query={"limit": 1})
        for version, accept in ((None, 409), ("1", 404)):
            self._send(dataclasses.replace(entry, version=version), entry.record, [accept], dryRun="All")

    def _write(self, entry: Entry, record: Record) -> Entry | None:
        record = record.but(mark=self.mark)
        reply = self.cluster.retry(lambda: self._send(entry, record, [404, 409] if entry.version else [409]))
        if reply.status < 300:
            return self._entry(record, reply)
        # After a lost reply, the rival that our second try met is our first.
        found = self.read_even_if_moved(record.code)
        if record.nonces[0] not in found.record.nonces:
            return None
        # If a rival has written since, our next write must fail.
        return found if found.record.nonces == record.nonces else dataclasses.replace(found, record=record, version="1")

    def _send(self, entry: Entry, record: Record, accept: list[int], **query: str) -> Reply:
        body = _config_map(record)
        body["metadata"]["resourceVersion"] = entry.version
        method, name = ("PUT", _name_of(record.code)) if entry.version else ("POST", None)
        options: Json = {"query": {"fieldManager": MANAGER, **query}, "accept": accept, "is_record": True}
        try:
            return self.cluster.send(method, CONFIG_MAPS.path(self.namespace, name), body, **options)
        except RequestError as error:
            if error.status == 500:
                # Such as a timeout of etcd, which can hide a success.
                raise RequestError(error.reason, error.what, method=method, transient=True).saying(
                    error.quote
                ) from None
            if error.status == 404:
                if self.namespace == DEFAULT_NAMESPACE and (made := self._make_namespace(query)):
                    if query:
                        return made
                    raise RequestError(error.reason, error.what, method=method, transient=True) from None
                error.advice = "Create that namespace, or name another in ledger_namespace."
            raise

    def _make_namespace(self, query: Json) -> Reply | None:
        body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}}
        reply = self.cluster.send("POST", "/api/v1/namespaces", body, query=query, accept=[403, 409])
        return None if reply.status == 403 else reply

    def has_records(self, namespace: str) -> Evidence:
        query = {"labelSelector": RECORD, "limit": 1}
        reply = self.cluster.request("GET", CONFIG_MAPS.path(namespace), query=query, accept=[403])
        return (
            known(bool(reply.data["items"])) if reply.status == 200 else unknown(Cause.FORBIDDEN, reply.data["message"])
        )

    @functools.cached_property
    def _is_still_to_move(self) -> bool:
        """An account that may not look into the former namespace goes by the marks of the Applications."""
        if self.namespace != DEFAULT_NAMESPACE or (found := self.has_records(FORMER_NAMESPACE)).is_no:
            return False
        if found.is_yes or self.has_records(self.namespace).is_yes:
            return found.is_yes
        return any(mark == in_namespace(mark, FORMER_NAMESPACE) for mark in self.marks_in_use())

    def require_moved(self) -> None:
        """Without this, an upgraded job would start a second ledger beside the old one."""
        if self._is_still_to_move:
            what = f"the ledger is still in the namespace {FORMER_NAMESPACE}, and no longer looked for there by default"
            raise LifecycleError("not_owned", what, advice=MOVE_ADVICE)

    @contextlib.contextmanager
    def _unless_still_to_move(self) -> Iterator[None]:
        """A job's Role may be in the former namespace only."""
        try:
            yield
        except RequestError as error:
            if error.status == 403:
                self.require_moved()
            raise

    def _listing(self) -> Iterator[Resource]:
        self.require_moved()
        found = self.cluster.select(CONFIG_MAPS, self.namespace, labelSelector=RECORD)
        return (each for each in found if dig(each.manifest, "data", "code"))

    def _entry(self, record: Record, reply: Reply) -> Entry:
        return Entry(record, reply.data["metadata"]["resourceVersion"], _written_at(reply.data), self._now(reply))

    def _decoded(self, config_map: Json) -> Record:
        where = f"the ConfigMap {self.namespace}/{config_map['metadata']['name']}"
        try:
            packed = dig(config_map, "binaryData", FILE) or dig(config_map, "binaryData", SEALED_FILE) or ""
            return codec.decode(gzip.decompress(base64.b64decode(packed)), where)
        except (OSError, EOFError, zlib.error):
            raise LifecycleError("conflict", f"{where} is not a ledger record", advice="Restore it.") from None


def in_namespace(mark: str, namespace: str) -> str:
    _, slash, organisation = mark.partition("/")
    return f"kubernetes:{namespace}{slash}{organisation}"


def _name_of(code: str) -> str:
    """The code of an Application outside Argo CD's own namespace is namespace/name. No namespace holds a dot."""
    name = "gitops-lifecycle" + (f"-{code.replace('/', '.')}" if "/" in code else f".{code}")
    return name if len(name) <= _LONGEST_NAME else f"gitops-lifecycle-{hashlib.sha256(code.encode()).hexdigest()}"


def _packed(record: Record) -> bytes:
    return gzip.compress(codec.encode(record), compresslevel=6)


def _config_map(record: Record) -> Json:
    labels, data = {RECORD: "true"}, {"code": record.code, "mark": record.mark, "summary": summary.of(record)}
    if record.site and record.shuts_the_gate and not record.moved_to:
        labels[DELETING] = "true"
        place = {"name": record.site.name, "namespace": record.site.app_namespace}
        data.update(place, uid=record.operation.uid or "", origin=record.operation.origin)
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": _name_of(record.code), "labels": labels},
        "data": data,
        "binaryData": {SEALED_FILE if record.moved_to else FILE: base64.b64encode(_packed(record)).decode()},
    }


def _written_at(config_map: Json) -> float:
    """The API server notes when each manager last changed a field. A restore from a backup has none of ours."""
    metadata = config_map["metadata"]
    times = {each["manager"]: each["time"] for each in metadata.get("managedFields") or [] if each.get("time")}
    return parse_time(times.get(MANAGER) or max([metadata["creationTimestamp"], *times.values()]))
