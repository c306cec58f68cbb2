"""The variables from which our roles and playbooks read options. Ansible itself passes over one that is misspelt."""

from __future__ import annotations

import difflib
import functools
import re
from collections.abc import Iterable
from pathlib import Path

from ._modules import MODULES

_ROOT = Path(__file__).resolve().parents[2]
# For a role's or playbook's name, or its first word: its prefixes, the main one first, and the modules behind each.
_INSTANCE: dict[str, tuple[str, ...]] = {"instance": ("tower_instance", "tower_instance_info", "tower_fleet")}
_PREFIXES: dict[str, dict[str, tuple[str, ...]]] = {
    "instance": {**_INSTANCE, "addon": ("tower_addon",)},
    "fleet": {**_INSTANCE, "fleet": ("tower_fleet",)},
    "fleet_rollout": {"instance": ("tower_instance",), "fleet": ()},
    "cluster": {**_INSTANCE, "cluster": ()},
    "preflight": _INSTANCE,
    "application": {"application": ("argocd_application",)},
    "admission_guard": {"admission_guard": ("argocd_admission_guard",)},
    "pull_request_check": {"pull_request": ("argocd_impact",)},
    "ledger_migrate": _INSTANCE,
    "platform": {"platform": ()},
    "flux": {"flux": ()},
}
_SIMILAR = 0.8


class Variables:
    """`task_file` is the file that holds the task. In a user's own, there are none."""

    def __init__(self, task_file: str) -> None:
        path = Path(task_file).resolve()
        parts = path.relative_to(_ROOT).parts if path.is_relative_to(_ROOT) else ()
        self.are_ours = len(parts) > 1 and parts[0] in ("roles", "playbooks")
        self._owner = parts[1].removesuffix(".yml") if self.are_ours else ""
        self._prefixes = _PREFIXES.get(self._owner) or _PREFIXES.get(self._owner.partition("_")[0], {})

    @property
    def prefix(self) -> str:
        return next((f"{name}_" for name, modules in self._prefixes.items() if modules), "")

    def near_misses(self, names: Iterable[str]) -> list[str]:
        found = []
        for name in names if self._prefixes else ():
            words, length = name.lower().replace("-", "_").split("_"), max(self.prefix.count("_"), 1)
            first, rest = "_".join(words[:length]), "_".join(words[length:])
            for prefix in difflib.get_close_matches(first, self._prefixes, 1, _SIMILAR):
                known = {option for module in self._prefixes[prefix] for option in MODULES[module].options}
                if name == f"{prefix}_{rest}" and rest in known:
                    continue
                known |= {each.partition("_")[2] for each in _declared() if each.startswith(f"{prefix}_")}
                if name not in _own_words() and (meant := self._meant(prefix, rest, known)):
                    found.append(f"The variable {name} is not used. Did you mean {meant}?")
        return found

    def _meant(self, prefix: str, rest: str, known: set[str]) -> str:
        """The right option under a wrong prefix, such as the role's name, is likelier than a misspelt one."""
        option = f"{prefix}_{rest}".removeprefix(f"{self._owner}_").removeprefix(f"{prefix}_")
        modules = self._prefixes.get(self.prefix.rstrip("_"), ())
        if any(option in MODULES[module].options for module in modules) and rest not in known:
            return self.prefix + option
        return next((f"{prefix}_{each}" for each in difflib.get_close_matches(option, known, 1, _SIMILAR)), "")


@functools.cache
def _own_words() -> frozenset[str]:
    """Among them is each variable that our roles and playbooks set for themselves."""
    return _words("roles/*/*/*.yml", "playbooks/*.yml", "playbooks/tasks/*.yml")


@functools.cache
def _declared() -> frozenset[str]:
    return _words("roles/*/meta/argument_specs.yml", "playbooks/vars/awx.yml")


def _words(*patterns: str) -> frozenset[str]:
    files = [path for pattern in patterns for path in _ROOT.glob(pattern)]
    return frozenset(word for path in files for word in re.findall(r"\w+", path.read_text("utf-8")))
