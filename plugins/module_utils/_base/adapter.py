"""Runs a module, in the action plugin's process or as an ordinary one. Here an error becomes a failed task."""

from __future__ import annotations

import os
import select
import sys
from typing import Any, NoReturn

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from .advice import Reader
from .errors import InputError, LifecycleError
from .masked_data import masked
from .masking import secrets_in, without
from .options import check_ranges, nearest
from .task import Json, Module, Task, dig

# How the action plugin passes `Task.prefix` to an ordinary module.
PREFIX_VARIABLE = "GITOPS_LIFECYCLE_PREFIX"


def perform(module: Module, task: Task) -> Json:
    """Validate the task's raw arguments, run it, and return the result that Ansible expects."""
    task.secrets |= secrets_in(task.params, module.options)
    try:
        task.params = validated(task.params, module.options, module.rules)
        with task.cleanup:
            result = module.run(task)
    except LifecycleError as error:
        result = {"changed": task.has_written, **error.details, **failure(task, error, task.reader)}
    if not task.diff_mode:
        result.pop("diff", None)
    if task.warnings:
        result["warnings"] = task.warnings
    # What a module exists to hand out, a token or a file's text, goes past the masking.
    revealed = result.pop("revealed", {})
    return {**without(task.secrets, result), **revealed}


def failure(task: Task, error: LifecycleError, reader: Reader) -> Json:
    # A long quote is cut, and half a secret would no longer be found.
    error.quote = without(set(task.secrets), error.quote)
    return {
        "failed": True,
        "reason": error.reason,
        "msg": error.told(reader),
        "next_step": reader.text(error.advice),
        "suggested_options": reader.options(error.advice),
    }


def validated(arguments: Json, options: dict[str, Json], rules: Json | None = None) -> Json:
    present = {name: value for name, value in arguments.items() if value is not None or name not in options}
    for name, value in present.items():
        if (
            isinstance(value, str)
            and value.lstrip().startswith("```")
            and dig(options, name, "type") in ("list", "dict")
        ):
            raise InputError(f"{name} starts with a Markdown fence", advice="Remove the lines with backticks.")
    outcome = ArgumentSpecValidator(options, **(rules or {})).validate(present)
    if unknown := sorted(map(str, outcome.unsupported_parameters)):
        names = (name + (nearest(name, options) if "." not in name else "") for name in unknown)
        raise InputError(f"there is no option {', '.join(names)}", advice="ansible-doc lists the module's options.")
    if outcome.error_messages:
        raise InputError("; ".join(outcome.error_messages))
    params: Json = outcome.validated_parameters
    check_ranges(params)
    return params


class _OrdinaryModule(AnsibleModule):
    def fail_json(self, msg: str, **kwargs: Any) -> NoReturn:
        """Give a reason to the failures that Ansible raises itself, which are all about options."""
        kwargs.setdefault("reason", "invalid_input")
        super().fail_json(msg, **{"invocation": self.invocation(), **kwargs})

    def invocation(self) -> Json:
        return {"module_args": without((), masked(self.params))}

    def log(self, msg: str, log_args: Json | None = None) -> None:
        """Keep the arguments, which hold Helm values, out of the host's system log."""


def run_module(module: Module) -> NoReturn:
    ansible = _OrdinaryModule(argument_spec=module.options, supports_check_mode=True, **module.rules)  # type: ignore[no-untyped-call]
    task = Task(ansible.params, ansible.check_mode, diff_mode=bool(ansible._diff), playbook_has_ended=_nobody_listens)
    task.prefix = os.environ.get(PREFIX_VARIABLE, "")
    result = perform(module, task)
    for warning in result.pop("warnings", []):
        ansible.warn(warning)
    if result.pop("failed", False):
        ansible.fail_json(**result)
    ansible.exit_json(invocation=ansible.invocation(), **result)


def _nobody_listens() -> bool:
    output = select.poll()
    output.register(sys.stdout, select.POLLERR | select.POLLHUP)
    return bool(output.poll(0))
