"""The addresses of git repositories."""

from __future__ import annotations

import re

from .._base.errors import InputError
from .._base.masking import without_credentials

_URL = re.compile(
    r"(https?://[^/@\s]+|ssh://([\w.][\w.-]*@)?[\w\[][^/@\s]*)/[^\s?#]+|([\w.][\w.-]*@)?\w[\w.-]*:(?!//|:)[^\s-]\S*",
    re.ASCII,
)


def checked(url: str, what: str) -> str:
    if without_credentials(url) != url:
        raise InputError(f"{what} holds credentials", advice="Give them as git_username and git_password.")
    if not (_URL.fullmatch(url) and url.isprintable()):
        advice = "Give https://host/path, ssh://user@host/path or user@host:path."
        raise InputError(f"{what} is not the address of a git repository", advice=advice)
    return url


def normal(url: str) -> str:
    return without_credentials(url).lower().rstrip("/").removesuffix(".git")


def identity(url: str) -> str:
    """Only the owner and the name count: Argo CD and a job may reach one host by different addresses."""
    return "/".join(re.split("[/:]", normal(url))[-2:])


def same_repository(one: str, other: str) -> bool:
    return identity(one) == identity(other)


def host(url: str) -> str:
    return re.split("[/:]", normal(url).rpartition("://")[2].rpartition("@")[2])[0]
