"""The options of one instance."""

from __future__ import annotations

import dataclasses

from ..._base import options
from ..._base.errors import InputError
from ..._base.options import typed
from ..._base.task import Json
from ..._model.operation_options import REMEMBERING, OperationOptions
from ..._model.options import (
    DELETE_OPTIONS,
    IF_FROZEN,
    ON_FAILURE,
    PREVIEWING,
    ROTATING,
    WAIT_FOR,
    DeleteOptions,
    WaitOptions,
)
from . import settings
from .overlay import Overlay
from .values import layout
from .values.files import Values

CODE: dict[str, Json] = {"code": {"type": "raw", "required": True}}
CHANGING: dict[str, Json] = {**PREVIEWING, **ON_FAILURE, **ROTATING, "review": {"type": "bool", "default": False}}
# All that one instance takes but its code, so that a fleet can take the same.
INSTANCE: dict[str, Json] = {
    **options.STATE,
    **options.WAITING,
    **options.GATE,
    **options.PREFLIGHT,
    **WAIT_FOR,
    **IF_FROZEN,
    **CHANGING,
    "rollback_to": {"type": "raw"},
    **DELETE_OPTIONS,
    **REMEMBERING,
    **settings.SETTINGS,
    **layout.LAYOUT,
    "application": {"type": "raw"},
    "values": {"type": "raw"},
    "merge_values": {"type": "bool", "default": False},
    "repo_on_delete": {"type": "str", "choices": ["archive", "delete", "keep"]},
    "keep_namespace": {"type": "bool"},
    "suspended": {"type": "bool"},
    "delete_after": {"type": "str"},
    "if_due": {"type": "bool", "default": False},
    "must_exist": {"type": "bool", "default": False},
    "ignore_dependants": {"type": "bool", "default": False},
    "cluster_dead_for": {"type": "int"},
}


@dataclasses.dataclass(frozen=True)
class InstanceOptions(OperationOptions):
    code: str = ""
    # The settings that the task gives, by their options' names.
    settings: Json = dataclasses.field(default_factory=dict)
    layout: Json = dataclasses.field(default_factory=dict)
    application: Overlay | None = None
    values: Values | None = None
    # As they were given, so that advice can leave those out.
    params: Json = dataclasses.field(default_factory=dict, repr=False)
    state: str = "present"
    repo_on_delete: str | None = None
    keep_namespace: bool | None = None
    must_exist: bool = False
    review: bool = False
    rollback_to: str = ""
    suspended: bool | None = None
    delete_after: str | None = None
    if_due: bool = False

    @classmethod
    def of(cls, params: Json) -> InstanceOptions:
        code, absent = settings.instance_code(params["code"]), params.get("state") == "absent"
        chosen = {"settings": settings.checked(params, code), "layout": layout.asked(params, code)}
        overlay = None if absent else Overlay.of(params.get("application"), code)
        values = None if absent else Values.of(params.get("values"), merge=bool(params.get("merge_values")))
        waiting, deleting = typed(WaitOptions, params), DeleteOptions.of(params)
        found = typed(
            cls,
            params,
            code=code,
            waiting=waiting,
            deleting=deleting,
            application=overlay,
            **chosen,
            values=values,
            params=params,
        )
        if absent or found.preflight:
            deleting.refuse_contradictions()
            if found.review:
                raise InputError(
                    "only an update can be reviewed, and this task deletes or re-creates", advice="Nothing was changed."
                )
        if found.delete_after is not None:
            options.duration(found.delete_after, "delete_after")
        if found.delete_after and (found.preflight or found.if_due or (absent and found.reuse_data)):
            raise InputError("delete_after cannot be combined with a re-create or with if_due")
        found.refuse_recreate_without_data()
        return found if absent else found._checked_for_change()

    @property
    def unused_grace(self) -> str:
        is_unused = self.delete_after and self.state != "absent"
        return f"delete_after has no effect on {self.code} without state: absent." if is_unused else ""

    def _checked_for_change(self) -> InstanceOptions:
        target = options.text(self.rollback_to, "rollback_to").strip()
        if target and (self.values or self.application or "chart_revision" in self.settings):
            raise InputError("rollback_to cannot be combined with values, application or chart_revision")
        if self.review and self.waiting.rolls_back:
            raise InputError("on_failure: rollback would commit without a review, so it cannot be combined with review")
        return dataclasses.replace(self, rollback_to=target, must_exist=self.must_exist or bool(target))
