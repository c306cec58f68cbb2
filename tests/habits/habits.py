"""The chart's habits, as the values that turn them on."""

import fcntl
import hashlib
from pathlib import Path

CHART = Path(__file__).parent / "chart"
OPTIONS = "argocd.argoproj.io/sync-options"
HOOK, KEEP = {"helm.sh/hook": "pre-install"}, {"helm.sh/resource-policy": "keep"}
REPLACE = {OPTIONS: "Replace=true,Force=true"}
# For each value, its default and then the other choices.
CHOICES = {
    "hook": ["", "PreSync", "Sync", "PostSync", "PostDelete"],
    "operator": [False, True],
    "files.enabled": [True, False],
    "files.annotations": [{}, HOOK, KEEP, REPLACE, {OPTIONS: "Delete=false"}, {OPTIONS: "Prune=false"}],
    "db.enabled": [True, False],
    "db.name": ["db", "sql"],
    "db.replicas": [1, 0, 2],
    "db.retention": [{}, {"whenScaled": "Delete"}, {"whenDeleted": "Delete", "whenScaled": "Delete"}],
    "db.annotations": [{}, REPLACE],
    "auth.enabled": [True, False],
    "auth.field": ["data", "stringData"],
    "auth.annotations": [{}, HOOK, KEEP, REPLACE, {OPTIONS: "ServerSideApply=true"}],
    "auth.password": ["", "first-given-password", "other-given-password"],
    "auth.host": ["", "host-one", "host-two"],
    "auth.adminPassword": ["", "first-admin-password", "other-admin-password"],
    "auth.token": [False, True],
}


def publish(lab):
    """Return the chart's address. Tests that run side by side may all try to make it."""
    files = {str(path.relative_to(CHART)): path.read_text() for path in CHART.rglob("*") if path.is_file()}
    name = f"{lab.org}/habits-{hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:8]}"
    with (lab.folder / "habits.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not lab.gitea.repo(name):
            lab.gitea.create_repo(name, files)
    return f"{lab.gitea_url}/{name}.git"


def nested(values):
    """Turn `db.name` into a mapping in a mapping."""
    found = {}
    for path, value in values.items():
        outer, _, name = path.rpartition(".")
        (found.setdefault(outer, {}) if outer else found)[name] = value
    return found


def first(dice):
    return {path: dice.choice(choices[1:]) if dice.random() < 0.2 else choices[0] for path, choices in CHOICES.items()}


def changed(dice, values):
    paths = dice.sample(sorted(CHOICES), dice.choice([0, 1, 1, 2, 3]))
    return {**values, **{path: dice.choice([each for each in CHOICES[path] if each != values[path]]) for path in paths}}
