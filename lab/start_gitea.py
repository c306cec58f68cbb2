"""Gitea on SQLite, with an administrator, an organisation and the charts."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .lab import Lab

CHARTS = Path(__file__).parent / "charts"
CONFIG = """\
RUN_MODE = prod
WORK_PATH = {folder}/gitea
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = {root}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = {url}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
[log]
LEVEL = Warn
"""


def start(lab: Lab) -> None:
    config = CONFIG.format(folder=lab.folder, port=lab.ports["gitea"], url=lab.gitea_url, root=os.geteuid() == 0)
    if os.environ.get("LAB_QUICK_COMMITS"):
        config += f"[git.config]\ncore.hooksPath = {_write_hooks(lab)}\n"
    (lab.folder / "gitea.ini").write_text(config)
    gitea = ["gitea", "--config", str(lab.folder / "gitea.ini")]
    lab.run([*gitea, "migrate"])
    account = ["--username", lab.gitea_user, "--password", lab.secrets["gitea_password"], "--email", "lab@lab.example"]
    lab.run([*gitea, "admin", "user", "create", "--admin", "--must-change-password=false", *account])
    token = ["generate-access-token", "--raw", "--scopes", "all", "--username", lab.gitea_user]
    # Log lines may come before or after it.
    lab.secrets["gitea_token"] = re.findall(r"\b[0-9a-f]{40}\b", lab.run([*gitea, "admin", "user", *token]))[0]
    lab.launch("gitea", [*gitea, "web"], ready=f"{lab.gitea_url}/api/healthz").wait_ready()

    for org in (lab.org, lab.second_org):
        lab.gitea.call("POST", "/orgs", {"username": org, "visibility": "private"})
    for chart in sorted(CHARTS.iterdir()):
        files = {str(path.relative_to(chart)): path.read_text() for path in chart.rglob("*") if path.is_file()}
        lab.gitea.create_repo(f"{lab.org}/{chart.name}-chart", files)


def _write_hooks(lab: Lab) -> Path:
    """Gitea's own, less `update`, which only guards pull requests' refs and is a quarter of a commit's cost."""
    folder = lab.folder / "hooks"
    folder.mkdir()
    for name in ("pre-receive", "post-receive"):
        (folder / name).write_text(f'#!/bin/sh\nGOGC=off exec gitea hook --config "{lab.folder}/gitea.ini" {name}\n')
        (folder / name).chmod(0o755)
    return folder
