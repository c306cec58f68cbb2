"""Works out what a change would render, from what Argo CD has rendered.

The real Application can render any revision of its own sources. For another spec it takes a preview, which has another
name. A source may depend on the name, so only the difference between two of the preview's renderings counts.
"""

from __future__ import annotations

import copy
import dataclasses
import itertools
import re
from collections.abc import Collection
from typing import Any

from .._base.resources import Key, Resource
from .._base.task import Json, dig, given
from .._base.yaml_text import merged, same
from .._model.application import NO_FILES, Application, sources_of
from .._model.objects import Managed
from .._model.tracking import TRACKING_ID, Tracking
from .comparison import equivalent, rebased

# An object's manifest by its key.
Rendering = dict[Key, Json]
_APP_NAME = re.compile(r"(?<!\$)\$(ARGOCD_APP_NAME\b|\{ARGOCD_APP_NAME\})")
_SYNC_PHASES = {"PreSync", "Sync", "PostSync", "pre-install", "pre-upgrade", "post-install", "post-upgrade"}
PLACE = ("repoURL", "chart", "path", "targetRevision")
_ENGINES = ("helm", "chart", "kustomize", "directory", "plugin")


def only_revisions(app: Application, spec: Json) -> dict[int, str] | None:
    """Map the index of each source to its new revision, if nothing else differs that a rendering depends on."""
    new = Application({**app.raw, "spec": spec})

    def rest(each: Application) -> list[object]:
        return [each.project, each.site.destination, [{**one, "targetRevision": ""} for one in each.sources]]

    if not equivalent(rest(app), rest(new)):
        return None
    revisions = [[source.get("targetRevision") or "HEAD" for source in each.sources] for each in (app, new)]
    return {index: after for index, (before, after) in enumerate(zip(*revisions)) if before != after}


def keyed(manifests: list[Json], spec: Json) -> Rendering:
    """Argo CD adds the namespace only later. A hook may have just a generateName."""
    namespace = dig(spec, "destination", "namespace") or ""

    def key(manifest: Json) -> Key:
        found = Resource.from_manifest(manifest)
        return (
            found.group,
            found.kind,
            found.namespace or namespace,
            found.name or found.metadata.get("generateName", ""),
        )

    return {key(each): each for each in manifests}


def as_named(spec: Json, app: Application, tracker: str, charts: Collection[int]) -> Json:
    """Make a spec that renders under any name as it would under that of `app`. `charts` are indexes of sources."""

    def filled(key: str, value: Any) -> Any:
        if isinstance(value, dict) and key != "valuesObject":
            return {name: filled(name, each) for name, each in value.items()}
        if isinstance(value, list):
            return [filled(key, each) for each in value]
        return _APP_NAME.sub(tracker, value) if isinstance(value, str) and key != "values" else value

    found: Json = {key: filled(key, value) for key, value in spec.items() if key != "syncPolicy"}
    for index, source in enumerate(sources_of(found)):
        if source.get("chart") or source.get("helm") or index in charts:
            helm = source["helm"] = source.get("helm") or {}
            helm["releaseName"] = helm.get("releaseName") or app.name
    return found


def emptied(source: Json) -> Json:
    """Make a source that resolves to the same revision, and renders nothing."""
    place = given(source, *PLACE, "ref")
    return {**place, "directory": NO_FILES} if source.get("path") or source.get("chart") else place


def with_charts_of(spec: Json, earlier: Json) -> Json:
    """Make a spec that gives its own values to the charts of an earlier one."""
    found = copy.deepcopy(spec)
    for source, old in zip(sources_of(found), sources_of(earlier)):
        if any(source.get(kind) and old.get(kind) for kind in ("path", "chart")):
            source.update(given(old, *PLACE))
    return found


def with_values(spec: Json, values: Json) -> Json:
    """Make a spec whose charts get these values over all others."""
    found = copy.deepcopy(spec)
    for helm in [source["helm"] for source in sources_of(found) if source.get("helm")]:
        helm["valuesObject"] = merged(helm.get("valuesObject") or {}, values)
    return found


def at_revisions(spec: Json, revisions: list[str]) -> Json:
    found = copy.deepcopy(spec)
    for source, revision in zip(sources_of(found), revisions):
        source["targetRevision"] = revision
    return found


def possible_charts(spec: Json) -> list[set[int]]:
    """Only Argo CD knows whether a bare path holds a chart. List the ways it may be, with the most charts first."""
    sources = enumerate(sources_of(spec))
    bare = [index for index, source in sources if source.get("path") and not any(map(source.get, _ENGINES))]
    sizes = range(len(bare), 0, -1)
    return [*itertools.islice((set(each) for size in sizes for each in itertools.combinations(bare, size)), 16)]


def with_marks_of(tracker: str, manifests: list[Json], tracking: Tracking, preview: str) -> list[Json]:
    """Put the real name into the tracking marks of what a preview has rendered."""
    found = copy.deepcopy(manifests)
    for metadata in (each["metadata"] for each in found):
        for part, name in (("annotations", TRACKING_ID), ("labels", tracking.label)):
            if dig(metadata, part, name):
                metadata[part][name] = metadata[part][name].replace(preview, tracker, 1)
    return found


def hook_phases(manifest: Json) -> set[str]:
    annotations = dig(manifest, "metadata", "annotations") or {}
    phases = annotations.get("argocd.argoproj.io/hook") or annotations.get("helm.sh/hook") or ""
    return {each.strip() for each in phases.split(",")} - {"", "Skip", "crd-install"}


def sync_hooks(rendering: Rendering) -> Rendering:
    return {key: each for key, each in rendering.items() if hook_phases(each) & _SYNC_PHASES}


def changes_hooks(before: Rendering, after: Rendering) -> bool:
    """A Secret's data is masked, so a hook that is one may always have changed."""
    return any(key[:2] == ("", "Secret") or not same(before.get(key), each) for key, each in sync_hooks(after).items())


def hooks_as_shown(before: Rendering, after: Rendering) -> list[Managed]:
    """For a preview. Hooks come and go on the cluster, so it shows how their manifests change."""
    return [Managed(key, None, None, True, before.get(key), each) for key, each in sync_hooks(after).items()]


def unknown_to(compared: list[Managed], rendering: Rendering) -> list[Key]:
    """List the rendered objects of which a comparison does not tell whether the cluster has them."""
    keys = {each.key for each in compared}
    return [key for key, each in rendering.items() if not (hook_phases(each) or _among(key, keys))]


def combined(rendering: Rendering, compared: list[Managed], unseen: Collection[Key]) -> list[Managed]:
    """Give each rendered object its live state. Of two comparisons, the later counts."""
    known, found = {each.key: each for each in compared}, []
    for key, manifest in rendering.items():
        if key in unseen:
            found.append(Managed(key, Resource.from_manifest(manifest), None, True, None, manifest, is_unseen=True))
        # A comparison leaves hooks out. But it lists what is there under the name of one, which that would replace.
        elif (listed := _among(key, known)) and (known[listed].live or not hook_phases(manifest)):
            found.append(_rendered_as(known[listed], manifest))
    return found


def relabelled(entry: Managed, label: str, preview: str, real: str) -> Managed:
    """Where Argo CD tracks by label, a preview's comparison predicts its own name in the real one's place."""
    if not entry.predicted or dig(entry.predicted, "metadata", "labels", label) != preview:
        return entry
    metadata = entry.predicted["metadata"]
    metadata = {**metadata, "labels": {**metadata["labels"], label: real}}
    return dataclasses.replace(entry, predicted={**entry.predicted, "metadata": metadata})


def manifest_of(key: Key, rendering: Rendering) -> Json | None:
    """A rendering gives each object a namespace, also one of a kind that has none."""
    if key[2]:
        return rendering.get(key)
    return next((each for other, each in rendering.items() if (other[:2], other[3]) == (key[:2], key[3])), None)


def _among(key: Key, keys: Collection[Key]) -> Key | None:
    """A rendering does not tell which kinds have no namespace."""
    return next((each for each in (key, (key[0], key[1], "", key[3])) if each in keys), None)


def _rendered_as(entry: Managed, manifest: Json) -> Managed:
    if entry.target and entry.key[:2] == ("", "Secret"):
        # Its masks show which keys differ from the live ones.
        return entry
    manifest = {**manifest, "metadata": {**manifest["metadata"], "namespace": entry.key[2]}}
    before = entry.target.manifest if entry.target else manifest
    before = {**before, "metadata": {**before["metadata"], "namespace": entry.key[2]}}
    predicted = rebased(before, manifest, entry.predicted) if entry.predicted else manifest
    return dataclasses.replace(entry, target=Resource.from_manifest(manifest), predicted=predicted)
