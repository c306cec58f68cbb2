"""The collection's modules by name. Ansible loads this before it forks, so that its workers import nothing."""

from __future__ import annotations

import importlib
import pkgutil

from .. import modules
from ..module_utils._base.task import Module

MODULES: dict[str, Module] = {
    each.name: importlib.import_module(f"{modules.__name__}.{each.name}").MODULE
    for each in pkgutil.iter_modules(modules.__path__)
    # These are only documentation. Their code is in _lab.py and _report.py.
    if not each.name.startswith(("lab", "report"))
}
