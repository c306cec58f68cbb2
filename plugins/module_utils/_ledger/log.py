"""A record as the info modules return it."""

from __future__ import annotations

from .._base.resources import listed
from .._base.task import Json
from .._model.record import Operation, Record
from . import codec


def of(record: Record) -> Json:
    operations = [{**codec.summary(each), "kind": record.kind_of(each), **_more(each)} for each in record.log]
    return {
        "operations": operations,
        "last_operation": operations[-1] if operations else None,
        "leftovers": listed(record.leftovers),
        "retained": listed(record.retained),
    }


def _more(operation: Operation) -> Json:
    return {
        "chart_revision": operation.after.chart.get("chart_revision") if operation.after else None,
        "rolled_back_to": operation.restores.commit if operation.restores else None,
        "deleted_volumes": listed(operation.took),
        "review_branch": operation.proposal or None,
    }
