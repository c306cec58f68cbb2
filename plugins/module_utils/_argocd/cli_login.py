"""The option `argocd_context`: the server and the token of a login of the argocd CLI."""

from __future__ import annotations

import base64
import dataclasses
import os
import tempfile
from pathlib import Path

from .._base import scratch
from .._base.connection import Connection, Service
from .._base.errors import InputError
from .._base.options import nearest
from .._base.task import Json, Task, given
from .._base.yaml_text import load_mapping

_FILES = {
    "certificate-authority-data": "argocd_ca_cert",
    "client-certificate-data": "argocd_client_cert",
    "client-certificate-key-data": "argocd_client_key",
}


class WithCliLogin(Service):
    @property
    def options(self) -> dict[str, Json]:
        return {**super().options, "argocd_context": {"type": "str"}}

    def connection(self, task: Task) -> Connection:
        if not (name := (task.params.get("argocd_context") or "").strip()):
            return super().connection(task)
        if rivals := [each for each in ("argocd_url", "argocd_token", "argocd_password") if task.params.get(each)]:
            raise InputError(
                f"argocd_context names the server and the account, so it cannot be combined with {rivals[0]}"
            )
        found = self.connection_of(task, {**_as_options(task, name), **given(task.params)})
        # A password in the environment is meant for another server.
        return dataclasses.replace(found, username=None, password=None)


def _as_options(task: Task, name: str) -> Json:
    server, user = _read(name)
    if server.get("core"):
        raise InputError(f"the context {name} is in core mode, which has no API server")
    if server.get("server") == "port-forward":
        what = f"the context {name} was made with --port-forward, and so has no address"
        raise InputError(what, advice="Forward a port yourself, and give argocd_url.")
    if not user.get("auth-token"):
        raise InputError(f"the context {name} is logged out", advice="Run `argocd login`.")
    scheme, root = "http" if server.get("plain-text") else "https", server.get("grpc-web-root-path") or ""
    return {
        "argocd_url": f"{scheme}://{server.get('server')}/{root.strip('/')}",
        "argocd_token": user["auth-token"],
        "argocd_validate_certs": not server.get("insecure"),
        **{option: _as_file(task, server[field]) for field, option in _FILES.items() if server.get(field)},
    }


def _read(name: str) -> tuple[Json, Json]:
    path = _folder() / "config"
    try:
        config = load_mapping(path.read_text("utf-8"), "config")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}", advice="Run `argocd login`.") from None
    except (InputError, UnicodeError):
        # The reader's message may quote a token.
        raise InputError(f"{path} is not a file of the argocd CLI") from None

    def by(part: str, key: str) -> dict[object, Json]:
        listed = config.get(part)
        return (
            {str(each.get(key)): each for each in listed if isinstance(each, dict)} if isinstance(listed, list) else {}
        )

    contexts = by("contexts", "name")
    if not (
        context := contexts.get(name) or (contexts.get(config.get("current-context")) if name == "current" else None)
    ):
        what = f"{path} has no context {name}{nearest(name, map(str, contexts))}"
        raise InputError(what, advice="`argocd context` lists them.")
    if not (server := by("servers", "server").get(context.get("server"))):
        raise InputError(f"{path} lacks the server of the context {name}", advice="Run `argocd login`.")
    return server, by("users", "name").get(context.get("user"), {})


def _folder() -> Path:
    if chosen := os.environ.get("ARGOCD_CONFIG_DIR"):
        return Path(chosen)
    legacy = Path.home() / ".argocd"
    return legacy if legacy.exists() else Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "argocd"


def _as_file(task: Task, encoded: str) -> str:
    """requests takes certificates only as files."""
    file = task.cleanup.enter_context(tempfile.NamedTemporaryFile(dir=scratch.for_keys()))  # noqa: SIM115
    file.write(base64.b64decode(encoded))
    file.flush()
    return file.name
