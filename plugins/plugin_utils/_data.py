"""Carries data across the border between Ansible and our code, as a module's JSON would."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import Any

from ansible import release

# Since 2.19 text is never a template unless it is marked as one; before, it is unless marked as unsafe.
_TRUSTS_BY_DEFAULT = tuple(map(int, release.__version__.split(".")[:2])) < (2, 19)


def as_plain(data: Any) -> Any:
    """Decrypt vaulted strings, and shed Ansible's own kinds of text, list and mapping."""
    if isinstance(data, str) or type(data).__name__ in ("AnsibleVaultEncryptedUnicode", "EncryptedString"):
        return str.__str__(str(data))
    if isinstance(data, (list, tuple)):
        return [as_plain(item) for item in data]
    # In a new worker, the test for a Mapping takes a millisecond for each new type. So it comes last.
    if data is None or isinstance(data, (int, float)):
        return data
    if isinstance(data, (dict, Mapping)):
        return {as_plain(key): as_plain(value) for key, value in data.items()}
    return data.isoformat() if isinstance(data, datetime.date) else data


def as_untemplated(data: Any) -> Any:
    """Keep `{{ }}` in what a server has sent from ever being templated."""
    if not _TRUSTS_BY_DEFAULT:
        return data
    # Later versions deprecate this import.
    from ansible.utils.unsafe_proxy import wrap_var

    return wrap_var(data)
