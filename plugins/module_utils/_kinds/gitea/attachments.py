"""What hangs on a repository: collaborators, deploy keys, webhooks and branch protection. Unlisted ones stay."""

from __future__ import annotations

import functools
from typing import Any

from ..._base.errors import InputError, LifecycleError
from ..._base.http import segment
from ..._base.options import STATE
from ..._base.task import Json, given
from ..._base.versions import Since
from ..._gitea.repository import Repository
from ..._model.steps import Change

# Gitea drops an unknown event without a word. It stores the last two with the finer events that they stand for.
EVENTS = ["push", "create", "delete", "fork", "release", "repository", "wiki", "package", "issues", "pull_request"]
WEBHOOKS: dict[str, Json] = {
    "webhooks": {
        "type": "list",
        "elements": "dict",
        "options": {
            "url": {"type": "str", "required": True},
            "events": {"type": "list", "elements": "str", "choices": EVENTS, "default": ["push"]},
            "type": {"type": "str", "choices": ["gitea", "gogs"], "default": "gitea"},
            "active": {"type": "bool", "default": True},
            "branch_filter": {"type": "str", "default": "*"},
            "secret": {"type": "str", "no_log": True},
            "authorization_header": {"type": "str", "no_log": True},
            **STATE,
        },
    }
}
ATTACHMENTS: dict[str, Json] = {
    "collaborators": {
        "type": "list",
        "elements": "dict",
        "options": {
            "user": {"type": "str", "required": True},
            "permission": {"type": "str", "choices": ["read", "write", "admin"], "default": "write"},
            **STATE,
        },
    },
    "deploy_keys": {
        "type": "list",
        "elements": "dict",
        "no_log": False,
        "options": {
            "title": {"type": "str", "required": True},
            "key": {"type": "str", "no_log": False},
            "read_only": {"type": "bool", "default": True},
            **STATE,
        },
        "required_if": [("state", "present", ["key"])],
    },
    "protected_branches": {
        "type": "list",
        "elements": "dict",
        "options": {"pattern": {"type": "str", "required": True}, "push": {"type": "bool", "default": True}, **STATE},
    },
    **WEBHOOKS,
}


class Attachments:
    """`base` is the path of what they hang on, since an organisation has webhooks too."""

    def __init__(self, repository: Repository, params: Json, base: str | None = None) -> None:
        self._repository, self._gitea = repository, repository.gitea
        self._base = base or repository.path
        self._wanted = {name: params.get(name) or [] for name in ATTACHMENTS}
        for hook in self._wanted["webhooks"]:
            if not hook["url"].startswith(("http://", "https://")):
                raise InputError("webhooks: url must start with http:// or https://")
        for key in self._wanted["deploy_keys"]:
            if key["key"] and ("PRIVATE KEY" in key["key"] or len(key["key"].split()) < 2):
                self._gitea.task.secrets.add(key["key"])
                raise InputError(f"deploy_keys: the key of {key['title']} is not a public key in OpenSSH's format")

    def check_users(self) -> None:
        for user in [each["user"] for each in self._wanted["collaborators"] if each["state"] == "present"]:
            if self._gitea.request("GET", f"/users/{segment(user)}", accept=[403, 404]).status == 404:
                raise LifecycleError("not_found", f"collaborators: Gitea has no user {user}")

    def changes(self, *, exists: bool) -> list[Change]:
        kinds = [
            ("collaborators", "collaborators", self._collaborator),
            ("deploy_keys", "keys", self._deploy_key),
            ("webhooks", "hooks", self._webhook),
            ("protected_branches", "branch_protections", self._protection),
        ]
        found = []
        for option, suffix, change in kinds:
            path = f"{self._base}/{suffix}"
            present = list(self._gitea.pages(path)) if exists and self._wanted[option] else []
            found += [change(path, wanted, present) for wanted in self._wanted[option]]
        return found

    def _collaborator(self, path: str, wanted: Json, present: list[Json]) -> Change:
        path, before = f"{path}/{segment(wanted['user'])}", None
        if any(each["login"].lower() == wanted["user"].lower() for each in present):
            permission = self._gitea.get(f"{path}/permission")["permission"]
            # The reply is the user's rights from all sources, and an owner's cannot be lowered.
            before = {"permission": wanted["permission"] if permission == "owner" else permission}
        after = _if_present(wanted, {"permission": wanted["permission"]})
        apply = functools.partial(self._write, "PUT" if after else "DELETE", path, after)
        return Change(f"collaborator {wanted['user']}", before, after, apply)

    def _deploy_key(self, path: str, wanted: Json, present: list[Json]) -> Change:
        def form(key: Json) -> Json:
            return {
                "title": key["title"],
                "key": " ".join((key["key"] or "").split()[:2]),
                "read_only": key["read_only"],
            }

        old = [each for each in present if each["title"] == wanted["title"] or form(each)["key"] == form(wanted)["key"]]
        after = _if_present(wanted, form(wanted))
        apply = functools.partial(self._replace, path, old, after)
        return Change(f"deploy key {wanted['title']}", form(old[0]) if old else None, after, apply)

    def _webhook(self, path: str, wanted: Json, present: list[Json]) -> Change:
        old = [each for each in present if each["config"]["url"] == wanted["url"]]
        if old and not old[0].get("authorization_header"):
            # A header that Gitea does not show cannot be compared, like the secret.
            is_hidden = "authorization_header" not in old[0] or (
                wanted["authorization_header"] and Since.GITEA_HIDES_WEBHOOK_HEADER.holds_for(self._gitea.version)
            )
            old[0] = {**old[0], "authorization_header": wanted["authorization_header"] if is_hidden else ""}

        def form(hook: Json) -> Json:
            events = sorted({event for event in hook["events"] or [] if event in EVENTS})
            settings = {"type": hook["type"], "active": hook["active"], "branch_filter": hook["branch_filter"] or "*"}
            return {**settings, "events": events, "authorization": hook["authorization_header"] or ""}

        self._gitea.task.secrets.update(filter(None, (each.get("authorization_header") for each in old)))
        settings = {
            name: wanted[name] for name in ("type", "events", "active", "branch_filter", "authorization_header")
        }
        body = {**given(settings), "config": {"content_type": "json", **given(wanted, "url", "secret")}}
        before = {**form(old[0]), **({"copies": len(old)} if len(old) > 1 else {})} if old else None

        def apply() -> None:
            if wanted["state"] == "present" and old and not wanted["secret"] and old[0]["type"] == wanted["type"]:
                # Editing keeps a secret that the task does not name.
                self._write("PATCH", f"{path}/{old[0]['id']}", body)
                self._replace(path, old[1:], None)
            else:
                self._replace(path, old, _if_present(wanted, body))

        return Change(f"webhook {wanted['url']}", before, _if_present(wanted, form(wanted)), apply)

    def _protection(self, path: str, wanted: Json, present: list[Json]) -> Change:
        old = next((each for each in present if each["rule_name"] == wanted["pattern"]), None)
        after = _if_present(wanted, {"enable_push": wanted["push"]})
        if old:
            call: tuple[Any, ...] = ("PATCH" if after else "DELETE", f"{path}/{segment(wanted['pattern'])}", after)
        else:
            call = ("POST", path, {"rule_name": wanted["pattern"], **(after or {})})
        before = old and {"enable_push": old["enable_push"]}
        return Change(f"protection of {wanted['pattern']}", before, after, functools.partial(self._write, *call))

    def _write(self, method: str, path: str, body: Json | None) -> None:
        self._repository.write(method, path, body)

    def _replace(self, path: str, old: list[Json], new: Json | None) -> None:
        for each in old:
            self._repository.write("DELETE", f"{path}/{each['id']}", accept=[404])
        if new:
            # Sent once: a webhook that is posted twice exists twice.
            self._gitea.send("POST", path, new)


def _if_present(wanted: Json, form: Json) -> Json | None:
    return form if wanted["state"] == "present" else None
