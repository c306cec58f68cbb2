"""The addresses of git repositories."""

from __future__ import annotations

import re
from collections.abc import Iterable
from urllib.parse import unquote, urlsplit

from .._base.advice import remedy
from .._base.errors import InputError, LifecycleError
from .._base.masking import without_credentials

_PORTS = {"https": 443, "http": 80, "ssh": 22}
_URL = re.compile(
    r"(https?://([\w.-]+@)?[^/@\s]+|ssh://([\w.][\w.-]*@)?[\w\[][^/@\s]*)/[^\s?#]+|([\w.][\w.-]*@)?\w[\w.-]*:(?!//|:)[^\s-]\S*",
    re.ASCII,
)
_SPELLINGS = (
    # Azure DevOps: over SSH, without a project of another name, and over HTTPS.
    (r"^v3/([^/]+/[^/]+/[^/]+)$", r"\1"),
    (r"^([^/]+)/_git/([^/]+)$", r"\1/\2/\2"),
    (r"/_git/([^/]+)$", r"/\1"),
    # Bitbucket Data Center over HTTPS.
    (r"^scm/([^/]+/[^/]+)$", r"\1"),
)


def checked(url: str, what: str) -> str:
    if without_credentials(url) != url:
        raise InputError(f"{what} holds credentials", advice="Give them as git_username and git_password.")
    if not (_URL.fullmatch(url) and url.isprintable()):
        advice = "Give https://host/path, ssh://user@host/path or user@host:path."
        raise InputError(f"{what} is not the address of a git repository", advice=advice)
    return url


def without_user(url: str) -> str:
    return re.sub(r"^(https?://)[^/]*@", r"\1", url)


def normal(url: str) -> str:
    return without_user(url).lower().rstrip("/").removesuffix(".git")


def identity(url: str) -> str:
    """Give the repository's path on its host, which is the same for HTTPS and for SSH."""
    path = unquote(re.sub(r"^\w+://[^/]*|^[^/]*?:", "", normal(url))).strip("/")
    if (old_azure := re.fullmatch(r"([\w-]+)\.visualstudio\.com", host(url))) and "_git/" in path:
        path = f"{old_azure[1]}/{path.removeprefix('defaultcollection/')}"
    for spelling, plain in _SPELLINGS:
        path = re.sub(spelling, plain, path)
    return path


def same_repository(one: str, other: str) -> bool:
    """Argo CD and a job may reach one host by different addresses, of which one may have a prefix to its paths."""
    shorter, longer = sorted(map(identity, (one, other)), key=len)
    if shorter == longer:
        return True
    is_elsewhere = "/" in (one[:1], other[:1]) or origin(one) != origin(other)
    return "/" in shorter and longer.endswith(f"/{shorter}") and is_elsewhere


def host(url: str) -> str:
    return re.sub(r"^(\w+://)?([^/@]*@)?([^/:]*).*", r"\3", url.lower())


def origin(address: str) -> tuple[str, int, bool]:
    """Give the host, the port and whether that is plain HTTP. Without a scheme or a path, it is `host[:port]`."""
    if "://" not in address:
        is_bare = re.fullmatch(r"(\[.*\]|[^:/@]*)(:\d+)?", address)
        address = f"https://{address}" if is_bare else f"ssh://{address.partition(':')[0]}"
    try:
        parts = urlsplit(address)
        return parts.hostname or "", parts.port or _PORTS.get(parts.scheme, 0), parts.scheme == "http"
    except ValueError:
        raise InputError(f"{without_credentials(address)} is not the address of a git host") from None


def require_named(url: str, named: Iterable[str]) -> None:
    """Whoever can edit an Application must not decide where the job's git credentials go."""
    host, port, is_plain = found = origin(url)
    # A host without a port may be reached over HTTPS or SSH.
    if not any(origin(each) == found or (each.lower(), port, is_plain) == (host, 22, False) for each in named):
        wanted = f"{'http://' if is_plain else ''}{f'[{host}]' if ':' in host else host}:{port}"
        lead = "Nothing was sent there. If it may have the git credentials, add it to GIT_HOSTS, or set"
        advice = remedy(lead, git_hosts=[wanted])
        raise LifecycleError("forbidden", f"{url} is on a host that this task does not name", advice=advice)
