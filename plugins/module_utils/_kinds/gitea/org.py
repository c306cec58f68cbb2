"""Brings one organisation to the state that a task asks for."""

from __future__ import annotations

import dataclasses

from ..._base.errors import LifecycleError
from ..._base.http import segment
from ..._base.options import typed
from ..._base.task import Json, Task, given
from ..._engine.executor import carry_out
from ..._gitea.client import Gitea
from ..._gitea.names import plain_name
from ..._gitea.repository import Repository
from ..._model.evidence import NO, yes
from ..._model.plan import Hazard, Risk
from ..._model.steps import Change
from .attachments import Attachments

_SETTINGS = ("full_name", "description", "website", "location", "visibility")


@dataclasses.dataclass(frozen=True)
class _Options:
    name: str
    state: str
    settings: Json


def converge(task: Task) -> Json:
    options = typed(_Options, task.params, settings=given(task.params, *_SETTINGS))
    name = plain_name(options.name, "name")
    gitea, path, subject = Gitea(task), f"/orgs/{segment(name)}", f"organisation {name}"
    hooks = Attachments(Repository(gitea, name, ""), task.params, path)
    org = gitea.organisation(name)
    before = org and {setting: org[setting] for setting in _SETTINGS}

    def delete() -> None:
        gitea.request("DELETE", path, accept=[404])

    if options.state == "absent":
        repo = org and next(gitea.pages(f"{path}/repos"), None)
        in_use = yes(f"the {subject} still has repositories, such as {repo['name']}") if repo else NO
        return carry_out(task, [Change(subject, before, None, delete, (Risk(Hazard.IN_USE, in_use),))])

    # An edit blanks the settings that it leaves out.
    after = {**(before or {"visibility": "private"}), **options.settings}

    def apply() -> None:
        if org:
            gitea.request("PATCH", path, after)
        else:
            gitea.request("POST", "/orgs", {"username": name, **after})
        stored = gitea.organisation(name) or {}
        if ignored := [setting for setting, value in after.items() if stored.get(setting) != value]:
            raise LifecycleError("conflict", f"Gitea did not keep {', '.join(ignored)} of the {subject} as given")

    result = carry_out(task, [Change(subject, before, after, apply), *hooks.changes(exists=bool(org))])
    return {**result, "organization": {"name": name, **after}}
