"""Reports a missing Python package when it is first needed, so that the modules that do not need it still work."""

from __future__ import annotations

import importlib

from ansible.module_utils.basic import missing_required_lib

from .errors import InputError

_PACKAGES = {"yaml": "PyYAML"}


def require(name: str) -> None:
    try:
        importlib.import_module(name)
    except ImportError:
        raise InputError(missing_required_lib(_PACKAGES.get(name, name))) from None
