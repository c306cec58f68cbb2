"""The connection options of an HTTP service, and where each comes from when the task leaves it out."""

from __future__ import annotations

import dataclasses
import os
import re
from typing import Any
from urllib.parse import urlsplit

from ansible.module_utils.parsing.convert_bool import boolean

from .errors import InputError
from .task import Json, Task

_TOKEN, _NOT_IN_ADDRESS = re.compile(r"[!-~]+"), re.compile(r"[\s?#@]")
_OPTIONS: dict[str, Json] = {
    "url": {"type": "str"},
    "token": {"type": "str", "no_log": True},
    "username": {"type": "str"},
    "password": {"type": "str", "no_log": True},
    "validate_certs": {"type": "bool"},
    "ca_cert": {"type": "path"},
    "client_cert": {"type": "path"},
    "client_key": {"type": "path", "no_log": False},
    "headers": {"type": "dict", "no_log": True},
}


@dataclasses.dataclass(frozen=True)
class Connection:
    url: str
    token: str | None
    username: str | None
    password: str | None
    verify: bool | str
    cert: str | tuple[str, str] | None
    headers: dict[str, str]


@dataclasses.dataclass(frozen=True)
class Service:
    title: str
    prefix: str
    # Options whose variable is not the option's name in capitals.
    variables: dict[str, tuple[str, ...]]

    @property
    def options(self) -> dict[str, Json]:
        return {f"{self.prefix}_{name}": dict(option) for name, option in _OPTIONS.items()}

    def is_named(self, task: Task) -> bool:
        return bool(task.params.get(f"{self.prefix}_url") or self._from_environment("url"))

    def connection(self, task: Task) -> Connection:
        return self.connection_of(task, task.params)

    def connection_of(self, task: Task, params: Json) -> Connection:
        def setting(name: str) -> Any:
            return params.get(f"{self.prefix}_{name}") or self._from_environment(name)

        password = setting("password")
        # A password in the task is a choice of account, which a token that happens to be exported must not undo.
        chose_password = params.get(f"{self.prefix}_password") and not params.get(f"{self.prefix}_token")
        token = None if chose_password else (setting("token") or "").strip() or None
        task.secrets.update(secret for secret in (token, password) if secret)
        url = self._url(setting("url"))
        if not token and not (password and setting("username")):
            raise InputError(
                f"no credentials for {self.title} were given",
                advice=f"Set {self._names('token')}, or {self._names('username')} with {self._names('password')}.",
            )
        if token and not _TOKEN.fullmatch(token):
            raise InputError(f"{self.prefix}_token holds a space or a character that no token has")
        ca_cert, cert, key = (self._file(name, setting(name)) for name in ("ca_cert", "client_cert", "client_key"))
        if key and not cert:
            raise InputError(f"{self.prefix}_client_key needs {self.prefix}_client_cert")
        return Connection(
            url=url,
            token=token,
            username=setting("username"),
            password=password,
            verify=self._validates_certs(params) and (ca_cert or True),
            cert=(cert, key) if cert and key else cert,
            headers=self._headers(params.get(f"{self.prefix}_headers") or {}),
        )

    def _variables(self, name: str) -> tuple[str, ...]:
        return self.variables.get(name, (f"{self.prefix}_{name}".upper(),))

    def _names(self, name: str) -> str:
        return f"{self.prefix}_{name} ({self._variables(name)[0]})"

    def _from_environment(self, name: str) -> str | None:
        return next((os.environ[each] for each in self._variables(name) if os.environ.get(each, "").strip()), None)

    def _url(self, given: str | None) -> str:
        if not given or not given.strip():
            raise InputError(f"the address of {self.title} is missing", advice=f"Set {self._names('url')}.")
        url = given.strip() if "://" in given else f"https://{given.strip()}"
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or _NOT_IN_ADDRESS.search(url):
            raise InputError(
                f"{self.prefix}_url is not a plain http or https address",
                advice="Give host:port or a URL, without credentials, spaces or a query.",
            )
        return url.rstrip("/").removesuffix("/api/v1")

    def _validates_certs(self, params: Json) -> bool:
        if params.get(f"{self.prefix}_validate_certs") is not None:
            return bool(params[f"{self.prefix}_validate_certs"])
        try:
            return not boolean(self._from_environment("insecure") or False)
        except TypeError:
            raise InputError(f"{self._variables('insecure')[0]} must be true or false") from None

    def _file(self, name: str, path: str | None) -> str | None:
        if path and not (os.path.exists(path) and os.access(path, os.R_OK)):
            # The value is not shown, since people paste the key itself.
            raise InputError(f"{self._names(name)} is not the path of a file that can be read")
        return path

    def _headers(self, given: Json) -> dict[str, str]:
        headers = {str(name): str(value).strip() for name, value in given.items()}
        for name, value in headers.items():
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]*", value):
                raise InputError(f"{self.prefix}_headers: {name!r} or its value holds a character that HTTP forbids")
        return headers
