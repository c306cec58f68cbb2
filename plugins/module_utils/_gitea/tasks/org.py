"""Brings one organisation to the state that a task asks for."""

from __future__ import annotations

from ..._base.errors import LifecycleError
from ..._base.http import segment
from ..._base.task import Json, Task, given
from ..._lifecycle.changes import Change, carry_out
from ..attachments import Attachments
from ..client import Gitea
from ..names import plain_name
from ..repository import Repository

_SETTINGS = ("full_name", "description", "website", "location", "visibility")


def converge(task: Task) -> Json:
    name = plain_name(task.params["name"], "name")
    gitea, path, subject = Gitea(task), f"/orgs/{segment(name)}", f"organisation {name}"
    hooks = Attachments(Repository(gitea, name, ""), task.params, path)
    org = gitea.organisation(name)
    before = org and {setting: org[setting] for setting in _SETTINGS}
    if task.params["state"] == "absent":
        if org and (repo := next(gitea.pages(f"{path}/repos"), None)):
            what = f"the {subject} still has repositories, such as {repo['name']}"
            raise LifecycleError("protected", what, advice="Delete or transfer them first.")
        return carry_out(task, [Change(subject, before, None, lambda: gitea.request("DELETE", path, accept=[404]))])

    # An edit blanks the settings that it leaves out.
    after = {**(before or {"visibility": "private"}), **given(task.params, *_SETTINGS)}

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
