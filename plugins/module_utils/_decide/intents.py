"""What a delete was asked to do goes on record, so that another run finishes it in the same way."""

from __future__ import annotations

import dataclasses

from .._base.task import given
from .._model.operation_options import OperationOptions
from .._model.options import DeleteOptions
from .._model.record import Intent


def of(options: OperationOptions, earlier: Intent) -> Intent:
    """What the task leaves out stays as the delete on record was asked."""
    deleting = options.deleting
    asked = {
        "cascade": None if deleting.cascade else False,
        "propagation_policy": deleting.propagation_policy,
        "delete_volumes": False if deleting.keep_volumes else deleting.delete_volumes,
        "keep_volumes": False if deleting.delete_volumes else deleting.keep_volumes,
        "delete_first": deleting.delete_first,
        "delete_shared_namespace": deleting.delete_shared_namespace,
        "protected": deleting.protected,
        "adopt": options.adopt or None,
    }
    return dataclasses.replace(earlier, **given(asked))


def applied(intent: Intent, options: DeleteOptions) -> DeleteOptions:
    return dataclasses.replace(
        options,
        delete_volumes=intent.delete_volumes,
        keep_volumes=intent.keep_volumes,
        delete_first=intent.delete_first,
        delete_shared_namespace=intent.delete_shared_namespace,
        protected=intent.protected,
        cascade=intent.cascade is not False,
        propagation_policy=intent.propagation_policy,
    )
