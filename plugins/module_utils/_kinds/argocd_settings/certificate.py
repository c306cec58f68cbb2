"""Has Argo CD trust a repository server: its TLS certificate, or its SSH host keys."""

from __future__ import annotations

import base64
import dataclasses
import functools
import hashlib
import hmac
import re
import ssl

from ..._argocd.client import ArgoCD
from ..._base.errors import InputError, LifecycleError, RequestError
from ..._base.options import typed
from ..._base.task import Json, Task
from ..._engine.executor import carry_out
from ..._model.steps import Change

_HOST = r"[A-Za-z0-9_][A-Za-z0-9_.-]*"
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----")
_HASHED = re.compile(r"\|1\|([A-Za-z0-9+/]{27}=)\|([A-Za-z0-9+/]{27}=)")
_HOST_KEY = re.compile(
    r"(?:([^\s@]\S*)\s+)?((?:ssh|ecdsa|sk)-\S+)\s+((?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/=]{4})?)(?:\s.*)?"
)


@dataclasses.dataclass(frozen=True)
class Options:
    host: str
    type: str
    state: str
    data: str = ""


def converge(task: Task) -> Json:
    options = typed(Options, task.params)
    host, data = options.host.strip(), options.data.lstrip("\ufeff")
    # To Argo CD's delete, the name is a pattern.
    if not re.fullmatch(rf"{_HOST}|\[{_HOST}\]:\d+" if options.type == "ssh" else _HOST, host):
        advice = "Give no scheme, port or path. Only for SSH on another port than 22, write [host]:port."
        raise InputError("host is not the name of a host", advice=advice)
    if "PRIVATE KEY" in data:
        task.secrets.add(data.strip())
        raise InputError("data holds a private key", advice="Give only the certificate, or the public host keys.")
    server = _Server(ArgoCD(task), host, options.type)
    if options.state == "absent":
        keys = host_keys(data, host) if data.strip() and options.type == "ssh" else None
        return carry_out(task, server.removing(keys))
    changes = server.with_keys(host_keys(data, host)) if options.type == "ssh" else [server.with_chain(chain(data))]
    return carry_out(task, changes)


def chain(text: str) -> str:
    """Spell it in one way, since Argo CD compares the text."""
    try:
        found = [base64.b64decode(each) for each in _CERTIFICATE.findall(text)]
        pem = "".join(map(ssl.DER_cert_to_PEM_cert, found))
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError):
        found = []
    if not found or len(found) != text.count("BEGIN CERTIFICATE"):
        raise InputError("data is not one or more whole certificates in PEM", advice="Give the text, not a path.")
    return pem


def host_keys(text: str, host: str) -> dict[str, str]:
    """Read lines as ssh-keyscan prints them, or as a .pub file has one. Give each key by its type."""
    keys: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        found = _HOST_KEY.fullmatch(line)
        if not (found and base64.b64decode(found[3])[4:].startswith(found[2].encode())):
            raise InputError(f"line {number} of data is not a public SSH key", advice="Give what ssh-keyscan prints.")
        if found[1] and not found[1].startswith("|") and host.lower() not in found[1].lower().split(","):
            raise InputError(f"line {number} of data is a key of {found[1]}, not of {host}")
        if keys.setdefault(found[2], found[3]) != found[3]:
            raise InputError(f"data has two keys of the type {found[2]}, and Argo CD keeps one for each host")
    if not keys:
        raise InputError("data holds no SSH key", advice="Give what ssh-keyscan prints.")
    return keys


def _fingerprint(key: str) -> str:
    return "SHA256:" + base64.b64encode(hashlib.sha256(base64.b64decode(key)).digest()).decode().rstrip("=")


def _names(field: str, host: str) -> bool:
    """Whether the first field of a line of known_hosts has the host in its list, or hashed."""
    if hashed := _HASHED.fullmatch(field):
        return hmac.digest(base64.b64decode(hashed[1]), host.lower().encode(), "sha1") == base64.b64decode(hashed[2])
    return host.lower() in field.lower().split(",")


def _is_among(entry: Json, keys: dict[str, str]) -> bool:
    return entry.get("certInfo") in {_fingerprint(key) for key in keys.values()}


def _refuse(entries: list[Json]) -> None:
    if entries:
        lines = ", ".join(f"'{each['serverName']} {each['certSubType']}'" for each in entries)
        what = f"Argo CD has a key of this host under another spelling, or in a line with other hosts: {lines}"
        advice = "Nothing was changed. Take the host out of that line in the ConfigMap argocd-ssh-known-hosts-cm."
        raise LifecycleError("conflict", what, advice=advice)


class _Server:
    def __init__(self, argocd: ArgoCD, host: str, kind: str) -> None:
        self._argocd, self._host, self._kind = argocd, host, kind
        listed = argocd.get("/certificates", {"certType": kind}).get("items") or []
        self._stored = [each for each in listed if each["serverName"] == host]
        # Argo CD's API finds these under the whole of their first field, and so would add a second key beside them.
        self._indirect = [each for each in listed if each not in self._stored and _names(each["serverName"], host)]
        self._fingerprints = {each["certSubType"]: {"fingerprint": each.get("certInfo")} for each in self._stored}
        self._subjects = {"subjects": [each.get("certInfo", "") for each in self._stored]} if self._stored else None

    def with_keys(self, keys: dict[str, str]) -> list[Change]:
        _refuse([each for each in self._indirect if each["certSubType"] in keys and not _is_among(each, keys)])
        trusted = {each["certSubType"] for each in self._indirect} - self._fingerprints.keys()
        return [
            Change(
                f"{kind} key of {self._host}",
                self._fingerprints.get(kind),
                {"fingerprint": _fingerprint(key)},
                functools.partial(self._write, kind, key),
            )
            for kind, key in keys.items()
            if kind not in trusted
        ]

    def with_chain(self, pem: str) -> Change:
        certificates = [base64.b64decode(each) for each in _CERTIFICATE.findall(pem)]
        after = {"sha256": [hashlib.sha256(each).hexdigest() for each in certificates]}
        before = after if self._stored and self._has(pem) else self._subjects
        return Change(f"certificate of {self._host}", before, after, functools.partial(self._write, "", pem))

    def removing(self, keys: dict[str, str] | None) -> list[Change]:
        if self._kind != "ssh":
            return [Change(f"certificate of {self._host}", self._subjects, None, functools.partial(self._remove, None))]
        _refuse([each for each in self._indirect if keys is None or _is_among(each, keys)])
        return [
            Change(f"{kind} key of {self._host}", stored, None, functools.partial(self._remove, kind))
            for kind, stored in self._fingerprints.items()
            if keys is None or (kind in keys and _fingerprint(keys[kind]) == stored["fingerprint"])
        ]

    def _has(self, pem: str) -> bool:
        """Argo CD shows only the subjects. But it ignores an identical create, and refuses any other."""
        try:
            self._argocd.request("POST", "/certificates", self._body("", pem), writes=False)
        except RequestError as error:
            if "upsert was not specified" not in error.quote:
                raise
            return False
        return True

    def _body(self, key_type: str, data: str) -> Json:
        entry = {"serverName": self._host, "certType": self._kind, "certSubType": key_type}
        return {"items": [{**entry, "certData": base64.b64encode(data.encode()).decode()}]}

    def _write(self, key_type: str, data: str) -> None:
        body = self._body(key_type, data)
        self._argocd.request("POST", "/certificates", body, query={"upsert": "true"})

    def _remove(self, key_type: str | None) -> None:
        query = {"hostNamePattern": self._host, "certType": self._kind, "certSubType": key_type}
        self._argocd.request("DELETE", "/certificates", query=query)
