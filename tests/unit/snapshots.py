"""What Argo CD has said of real Applications, as `make snapshots` recorded it."""

import copy
import json
from pathlib import Path

from ansible_collections.gitops.lifecycle.plugins.module_utils._base.resources import Resource
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide import ownership
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.application import Application
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.objects import Managed, Snapshot
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.tracking import Tracking

FOLDER = Path(__file__).parents[1] / "snapshots"
NAME = "shop"
TRACKING = Tracking(False, "app.kubernetes.io/instance", "argocd", "", obeys_app_options=True)


def recorded(scene):
    return json.loads((FOLDER / f"{scene}.json").read_text())


def from_answers(found):
    return Snapshot(
        Application(found["application"]),
        TRACKING,
        [node for node in found["nodes"] if node.get("uid")],
        [*map(Managed.from_item, found["managed"])],
        [*map(Resource.from_manifest, found["read"])],
    )


def snapshot(scene):
    return from_answers(recorded(scene))


def inventory(scene):
    return ownership.inventory(snapshot(scene))


def merged(data, patch):
    """Apply a JSON merge patch."""
    if not (isinstance(patch, dict) and isinstance(data, dict)):
        return copy.deepcopy(patch)
    found = {**data, **{key: merged(data.get(key), value) for key, value in patch.items()}}
    return {key: value for key, value in found.items() if value is not None}


def application(scene, **patch):
    return Application(merged(recorded(scene)["application"], patch))


def live(name, scene="healthy", **patch):
    """Give the object of that name, as the cluster has it."""
    found = next(each.live for each in snapshot(scene).managed if each.key[3] == name)
    return Resource.from_manifest(merged(found.manifest, patch))


def names(resources):
    """Leave out what controllers name at random."""
    return {each.name for each in resources if each.kind not in ("Pod", "ReplicaSet", "ControllerRevision")}
