"""`python -m lab start | stop | run COMMAND...`"""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Callable

from . import processes
from .lab import Lab, exports, running, shared

ENV_FILE = Path(".lab.env")
USAGE = """\
The lab is running.
  Argo CD     {lab.argocd_url} (API only; user admin)
  Gitea       {lab.gitea_url} (user {lab.gitea_user}, organisation {lab.org})
  Kubernetes  {lab.kubernetes_url}
  Passwords   {lab.folder}/lab.json
  Logs        {lab.folder}/logs

Use it:
  . ./.lab.env
  ansible-playbook playbooks/instance_create.yml -e instance_code=odoo16 -e instance_chart_repo="$LAB_CHART_REPO"

Stop it:
  make lab-stop"""


def recorded_folder() -> Path | None:
    if not ENV_FILE.exists():
        return None
    variables = dict(word.split("=", 1) for word in shlex.split(ENV_FILE.read_text()) if "=" in word)
    return Path(variables["LAB_FOLDER"])


def start() -> None:
    folder = recorded_folder()
    lab = Lab.find(folder) if folder else None
    if not lab:
        stop()
        with running(keep=True) as lab:
            variables = {**lab.environment(), "ANSIBLE_COLLECTIONS_PATH": str(Path("playbooks/collections").resolve())}
            variables["PYTHONWARNINGS"] = os.environ.get("PYTHONWARNINGS", "")
            path = f'export PATH={shlex.quote(str(Path(sys.executable).parent))}:"$PATH"\n'
            ENV_FILE.touch(mode=0o600)
            ENV_FILE.write_text(exports(variables) + path)
    print(USAGE.format(lab=lab))


def stop() -> None:
    if folder := recorded_folder():
        processes.tear_down(folder)
        ENV_FILE.unlink()
        print("The lab is stopped.")


def run(*command: str) -> int:
    with shared() as lab:
        return subprocess.call(command, env={**os.environ, "LAB_FOLDER": str(lab.folder)})


if __name__ == "__main__":
    commands: dict[str, Callable[..., int | None]] = {"start": start, "stop": stop, "run": run}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    try:
        sys.exit(commands[sys.argv[1]](*sys.argv[2:]))
    except processes.LabError as error:
        sys.exit(str(error))
