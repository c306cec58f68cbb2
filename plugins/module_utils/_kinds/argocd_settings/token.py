"""Issues, rotates and revokes the token of an account or of a project's role."""

from __future__ import annotations

import contextlib
import dataclasses
import email.utils
import functools
import re
import secrets
from typing import Callable

from ..._argocd.client import ArgoCD
from ..._base.clock import format_time
from ..._base.errors import InputError, LifecycleError, RequestError
from ..._base.http import Reply, segment
from ..._base.options import STATE, typed
from ..._base.task import Json, Task, dig
from ..._engine.executor import carry_out
from ..._model.steps import Change

# After 292 years Argo CD's own sum overflows, and the token is born expired.
LONGEST_LIFE = 100 * 365 * 86400
TOKEN: dict[str, Json] = {
    **STATE,
    "name": {"type": "str", "required": True},
    "expires_in": {"type": "int", "default": 0},
    "renew_before": {"type": "int", "default": 0},
    "renew_after": {"type": "int"},
    "rotate": {"type": "bool", "default": False},
}


@dataclasses.dataclass(frozen=True)
class Options:
    name: str
    state: str = "present"
    expires_in: int = 0
    renew_before: int = 0
    renew_after: int | None = None
    rotate: bool = False
    account: str = ""
    project: str = ""
    role: str = ""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w-]{1,60}", self.name, re.ASCII):
            raise InputError(f"name {self.name!r} must be at most 60 letters, digits, '-' and '_'")
        if self.expires_in > LONGEST_LIFE:
            raise InputError(f"expires_in may be {LONGEST_LIFE} at most, which is 100 years", advice="0 is for ever.")
        if self.renew_before and self.renew_before >= self.expires_in:
            raise InputError("renew_before must be less than expires_in, or each run would make a new token")


@dataclasses.dataclass(frozen=True)
class Token:
    id: str
    issued: int
    # 0 for one that never expires.
    expires: int


@dataclasses.dataclass(frozen=True)
class _Holder:
    """An account or a role. `tokens` is None if it does not exist."""

    title: str
    reply: Reply
    tokens: list[Token] | None
    path: str
    revoke: Callable[[str], object]
    # Argo CD accepts a role's revoked token as long as the role has another one that was issued in the same second.
    goes_by_second: bool = False


def why_due(ours: list[Token], options: Options, now: float) -> str:
    """Say why a new token is needed, or give ""."""
    if len(ours) != 1:
        return "there were several of this name" if ours else "there was none"
    (token,) = ours
    causes = {
        "the task asks for it": options.rotate,
        "expires_in has changed": (token.expires and token.expires - token.issued) != options.expires_in,
        "it has expired, or soon will": token.expires and now >= token.expires - options.renew_before,
        "it is older than renew_after": options.renew_after and now >= token.issued + options.renew_after,
    }
    return next((cause for cause, holds in causes.items() if holds), "")


def of_account(task: Task) -> Json:
    options, argocd = typed(Options, task.params), ArgoCD(task)
    path = f"/account/{segment(options.account)}"
    reply = argocd.request("GET", path, accept=[404])
    if reply.status == 200 and options.state == "present" and "apiKey" not in (reply.data.get("capabilities") or []):
        advice = f"Add apiKey to accounts.{options.account} in the ConfigMap argocd-cm."
        raise InputError(f"the account {options.account} may not have tokens", advice=advice)

    def revoke(token_id: str) -> None:
        argocd.request("DELETE", f"{path}/token/{segment(token_id)}", accept=[404])

    tokens = _tokens(reply.data.get("tokens"), "issuedAt", "expiresAt") if reply.status == 200 else None
    return _converge(argocd, options, _Holder(f"account {options.account}", reply, tokens, f"{path}/token", revoke))


def of_role(task: Task) -> Json:
    options, argocd = typed(Options, task.params), ArgoCD(task)
    reply = argocd.request("GET", f"/projects/{segment(options.project)}", accept=[404])
    role = next((each for each in dig(reply.data, "spec", "roles") or [] if each["name"] == options.role), None)
    path = f"/projects/{segment(options.project)}/roles/{segment(options.role)}/token"

    def revoke(token_id: str) -> None:
        # Given a time, and an id that has gone, Argo CD would revoke another token of that second.
        argocd.request("DELETE", f"{path}/-1", query={"id": token_id})

    tokens = _tokens(role.get("jwtTokens"), "iat", "exp") if role else None
    title = f"role {options.role} in the project {options.project}"
    return _converge(argocd, options, _Holder(title, reply, tokens, path, revoke, goes_by_second=True))


def _tokens(listed: list[Json] | None, issued: str, expires: str) -> list[Token]:
    return [Token(each.get("id", ""), int(each[issued]), int(each.get(expires) or 0)) for each in listed or []]


def _converge(argocd: ArgoCD, options: Options, holder: _Holder) -> Json:
    task = argocd.task
    if holder.tokens is None and options.state == "present":
        if not task.check_mode:
            raise LifecycleError("not_found", f"Argo CD has no {holder.title}")
        task.warn(f"Argo CD has no {holder.title}. The real run fails, unless an earlier task makes that.")
    ours = [each for each in holder.tokens or [] if re.fullmatch(rf"{options.name}\.[0-9a-f]{{8}}", each.id)]
    # The oldest goes last, since this very task may be using it.
    revoking = [
        Change(f"token {each.id}", _shown(each), None, functools.partial(holder.revoke, each.id))
        for each in sorted(ours, key=lambda each: -each.issued)
    ]
    if options.state == "absent":
        result = carry_out(task, revoking)
        if doubt := _still_accepted(holder, ours):
            raise LifecycleError("conflict", doubt, advice="Revoke that too.", **result)
        return result
    now = int(email.utils.parsedate_to_datetime(holder.reply.headers["Date"]).timestamp())
    if not (cause := why_due(ours, options, now)):
        return {"changed": False, **_shown(ours[0])}
    # A failure would lose the new token.
    task.warn(_still_accepted(holder, ours))
    new = Token(f"{options.name}.{secrets.token_hex(4)}", now, options.expires_in and now + options.expires_in)
    revealed: Json = {}

    def issue() -> None:
        if holder.goes_by_second:
            task.sleep(1)
        try:
            reply = argocd.send("POST", holder.path, {"id": new.id, "expiresIn": options.expires_in})
        except RequestError as error:
            if error.status not in (400, 401, 403):
                # It may have been issued, and nobody would ever have it.
                with contextlib.suppress(LifecycleError):
                    holder.revoke(new.id)
            raise
        task.secrets.add(reply.data["token"])
        revealed["token"] = reply.data["token"]

    issuing = Change(f"token {new.id}", None, _shown(new), lambda: argocd.retry(issue))
    result = carry_out(task, [issuing, *revoking])
    return {**result, **_shown(new), "msg": f"A new token for the {holder.title}, since {cause}.", "revealed": revealed}


def _still_accepted(holder: _Holder, revoked: list[Token]) -> str:
    seconds = {each.issued for each in revoked} if holder.goes_by_second else set()
    twins = ", ".join(each.id for each in holder.tokens or [] if each.issued in seconds and each not in revoked)
    why = "since they were issued in the same second"
    return twins and f"Argo CD still accepts the revoked token until {twins} is revoked too, {why}."


def _shown(token: Token) -> Json:
    expires_at = format_time(token.expires) if token.expires else None
    return {"id": token.id, "issued_at": format_time(token.issued), "expires_at": expires_at}
