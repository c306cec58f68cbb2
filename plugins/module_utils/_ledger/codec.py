"""The stored form of a record: formats 1 and 2, as docs/ledger.md describes it.

Every stored name is spelled out here, so that no rename in the code can change the format. An optional field is written
only when it has a value.
"""

from __future__ import annotations

import json
from typing import Any

from .._base.errors import LifecycleError
from .._base.resources import Resource
from .._base.task import Json, given
from .._model.record import DELETE, Intent, LeftBehind, Operation, Record, Stage, Terms, ValuesPlace, Version
from .._model.site import Site

# Format 1 is format 2 without its optional fields.
FORMAT = 2
_NULL = type(None)


class _FieldError(Exception):
    pass


def encode(record: Record) -> bytes:
    data = {
        "code": record.code,
        "format": FORMAT,
        "sequence": record.sequence,
        "nonces": record.nonces,
        "lease": record.lease and {"holder": record.lease.holder, "ttl": record.lease.ttl},
        "operation": _encode_operation(record.operation),
        "history": [{**summary(each), **_encode_versions(each)} for each in record.history],
        "site": record.site and _encode_site(record.site),
        "settings": record.settings,
        "claims": _encode_resources(record.claims),
        "remains": list(map(_encode_left_behind, record.left_behind)),
        "retired_repository": record.retired_repository,
        **({"removed": _encode_resources(record.removed)} if record.removed else {}),
        **({"generated_secrets": record.generated_secrets} if record.generated_secrets else {}),
        **given({"mark": record.mark or None, "moved_to": record.moved_to or None}),
        **given({"values": _encode_place(record.values), "retired_values": _encode_place(record.retired_values)}),
    }
    return json.dumps(data, indent=1).encode() + b"\n"


def decode(content: bytes, where: str) -> Record:
    try:
        data = json.loads(content)
        if (found := _field(data, "format", int)) > FORMAT:
            what = f"{where} has format {found}, which this version of gitops.lifecycle does not know"
            raise LifecycleError("conflict", what, advice="Upgrade the collection. The record is left as it is.")
        return _decode_record(data)
    except (ValueError, _FieldError) as error:
        cause = f": its field {error} is missing or has the wrong type" if isinstance(error, _FieldError) else ""
        advice = "Put back its last good version, which Gitea has in the branch's history. The record is left as it is."
        raise LifecycleError("conflict", f"{where} is not a ledger record{cause}", advice=advice) from None


def summary(operation: Operation) -> Json:
    """Give an operation as the history and the results have it."""
    return {
        "id": operation.id,
        "kind": operation.kind,
        "status": operation.status,
        "actor": operation.actor,
        "started_at": operation.started_at,
        "ended_at": operation.ended_at,
        "uid": operation.uid,
        "commit": operation.commit,
        "replaces": operation.replaces,
        "error": operation.error,
    }


def _encode_place(place: ValuesPlace | None) -> Json | None:
    if not place:
        return None
    return {"repo": place.repo, "branch": place.branch, "files": [*place.files], "commit": place.commit}


def _decode_place(data: Json | None) -> ValuesPlace | None:
    if not data:
        return None
    files = _field(data, "files", list)
    if not (files and all(isinstance(each, str) for each in files)):
        raise _FieldError("files")
    commit = _field(data, "commit", str, default="")
    return ValuesPlace(_field(data, "repo", str), _field(data, "branch", str), tuple(files), commit)


def _encode_operation(operation: Operation) -> Json:
    intent = operation.intent
    options = {
        "repo_on_delete": intent.repo_on_delete,
        "delete_volumes": intent.delete_volumes,
        "keep_volumes": intent.keep_volumes,
        "delete_first": intent.delete_first,
        "delete_shared_namespace": intent.delete_shared_namespace,
        "protected": intent.protected,
        "adopt": intent.adopt,
        "keep_namespace": intent.keep_namespace,
        "cascade": intent.cascade,
        "propagation_policy": intent.propagation_policy,
    }
    return {
        **summary(operation),
        **_encode_versions(operation),
        "intent": {**given(options), "repository": intent.repository} if operation.kind == DELETE else {},
        "begun": operation.stage is not Stage.NOT_BEGUN,
        "forcing": operation.stage is Stage.FORCING,
        "sweep": operation.stage is Stage.SWEEP,
        "resources": _encode_resources(operation.going),
        "retained": _encode_resources(operation.retained),
    }


def _encode_versions(operation: Operation) -> Json:
    versions = {"before": operation.before, "after": operation.after, "restores": operation.restores}
    found = {
        name: {"commit": each.commit, "chart": each.chart, "resolved": each.resolved, "healthy": each.was_healthy}
        for name, each in versions.items()
        if each
    }
    more = {
        "proposal": operation.proposal,
        "removes": _encode_resources(operation.removes),
        "same_tenant": operation.is_same_tenant,
    }
    return {**found, **{name: value for name, value in more.items() if value}}


def _decode_version(data: Json, name: str) -> Version | None:
    if not (found := _field(data, name, dict, _NULL)):
        return None
    return Version(
        _field(found, "commit", str),
        _field(found, "chart", dict),
        _field(found, "resolved", str),
        _field(found, "healthy", bool),
    )


def _encode_site(site: Site) -> Json:
    return {
        "name": site.name,
        "app_namespace": site.app_namespace,
        "project": site.project,
        "destination": site.destination,
        "repo_url": site.repo_url,
        **({"cluster_url": site.cluster_url} if site.cluster_url else {}),
    }


def _encode_left_behind(left: LeftBehind) -> Json:
    return {
        "site": _encode_site(left.site),
        "uid": left.uid,
        "leftovers": _encode_resources(left.leftovers),
        "retained": _encode_resources(left.retained),
        "sweepable": left.sweepable,
    }


def _encode_resources(resources: list[Resource]) -> list[Json]:
    return [
        {
            **{"group": each.group, "kind": each.kind, "namespace": each.namespace, "name": each.name},
            **{"uid": each.uid, "finalizers": list(each.finalizers), "why": each.why},
        }
        for each in resources
    ]


def _field(data: Any, name: str, *kinds: type, default: Any = None) -> Any:
    if not isinstance(data, dict) or not isinstance(value := data.get(name, default), kinds):
        raise _FieldError(name)
    return value


def _decode_record(data: Json) -> Record:
    lease, site = _field(data, "lease", dict, _NULL), _field(data, "site", dict, _NULL)
    if lease is not None and not {"holder", "ttl"} <= lease.keys():
        raise _FieldError("lease")
    return Record(
        code=_field(data, "code", str),
        sequence=_field(data, "sequence", int, default=0),
        nonces=_field(data, "nonces", list, default=[]),
        lease=Terms(_field(lease, "holder", str), _field(lease, "ttl", int)) if lease else None,
        operation=_decode_operation(_field(data, "operation", dict)),
        history=list(map(_decode_operation, _field(data, "history", list, default=[]))),
        site=_decode_site(site) if site else None,
        settings=_field(data, "settings", dict, default={}),
        claims=_decode_resources(data, "claims"),
        removed=_decode_resources(data, "removed"),
        generated_secrets=_field(data, "generated_secrets", str, default=""),
        left_behind=list(map(_decode_left_behind, _field(data, "remains", list))),
        retired_repository=_field(data, "retired_repository", int, _NULL),
        values=_decode_place(_field(data, "values", dict, _NULL)),
        retired_values=_decode_place(_field(data, "retired_values", dict, _NULL)),
        mark=_field(data, "mark", str, default=""),
        moved_to=_field(data, "moved_to", str, default=""),
    )


def _decode_operation(data: Json) -> Operation:
    intent = _field(data, "intent", dict, default={})
    flags = {"sweep": Stage.SWEEP, "forcing": Stage.FORCING, "begun": Stage.BEGUN}
    return Operation(
        id=_field(data, "id", str, default=""),
        kind=_field(data, "kind", str, default=""),
        status=_field(data, "status", str, default=""),
        actor=_field(data, "actor", dict, default={}),
        started_at=_field(data, "started_at", str, default=""),
        ended_at=_field(data, "ended_at", str, _NULL),
        uid=_field(data, "uid", str, _NULL),
        commit=_field(data, "commit", str, _NULL),
        replaces=_field(data, "replaces", str, _NULL),
        error=_field(data, "error", dict, _NULL),
        before=_decode_version(data, "before"),
        after=_decode_version(data, "after"),
        restores=_decode_version(data, "restores"),
        proposal=_field(data, "proposal", str, default=""),
        removes=_decode_resources(data, "removes"),
        is_same_tenant=_field(data, "same_tenant", bool, default=False),
        intent=Intent(
            repo_on_delete=_field(intent, "repo_on_delete", str, _NULL),
            delete_volumes=_field(intent, "delete_volumes", bool, _NULL),
            keep_volumes=_field(intent, "keep_volumes", bool, _NULL),
            delete_first=_field(intent, "delete_first", list, _NULL),
            delete_shared_namespace=_field(intent, "delete_shared_namespace", bool, _NULL),
            protected=_field(intent, "protected", bool, _NULL),
            adopt=_field(intent, "adopt", bool, _NULL),
            keep_namespace=_field(intent, "keep_namespace", bool, _NULL),
            cascade=_field(intent, "cascade", bool, _NULL),
            propagation_policy=_field(intent, "propagation_policy", str, _NULL),
            repository=_field(intent, "repository", int, _NULL),
        ),
        stage=next((stage for name, stage in flags.items() if _field(data, name, bool, _NULL)), Stage.NOT_BEGUN),
        going=_decode_resources(data, "resources"),
        retained=_decode_resources(data, "retained"),
    )


def _decode_site(data: Json) -> Site:
    return Site(
        name=_field(data, "name", str),
        app_namespace=_field(data, "app_namespace", str),
        project=_field(data, "project", str),
        destination=_field(data, "destination", dict),
        repo_url=_field(data, "repo_url", str),
        cluster_url=_field(data, "cluster_url", str, default=""),
    )


def _decode_left_behind(data: Json) -> LeftBehind:
    return LeftBehind(
        site=_decode_site(_field(data, "site", dict)),
        uid=_field(data, "uid", str, _NULL),
        leftovers=_decode_resources(data, "leftovers"),
        retained=_decode_resources(data, "retained"),
        sweepable=_field(data, "sweepable", bool, default=False),
    )


def _decode_resources(data: Json, name: str) -> list[Resource]:
    return [
        Resource(
            group=_field(each, "group", str, default=""),
            kind=_field(each, "kind", str),
            namespace=_field(each, "namespace", str, default=""),
            name=_field(each, "name", str),
            uid=_field(each, "uid", str, default=""),
            finalizers=tuple(_field(each, "finalizers", list, default=[])),
            why=_field(each, "why", str, default=""),
        )
        for each in _field(data, name, list, default=[])
    ]
