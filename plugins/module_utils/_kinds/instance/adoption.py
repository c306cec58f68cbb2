"""Reads the layout of an Application that someone else has made, or says why it cannot be an instance."""

from __future__ import annotations

import dataclasses
import functools
import posixpath
import re
from typing import Callable

from ..._argocd import applications
from ..._base.errors import LifecycleError
from ..._base.masking import without_credentials
from ..._base.task import Json, dig
from ..._decide.drift import to_apply
from ..._git import urls
from ..._model.application import LEDGER, Application
from . import settings
from .platform import Platform
from .values.layout import Layout, chart_source, referenced

# A repository's owner and name, and a path.
_FileKey = tuple[str, str]


class Neighbours:
    """All Applications that this account may see, from one request."""

    def __init__(self, platform: Platform) -> None:
        self._argocd = platform.argocd

    @functools.cached_property
    def _listed(self) -> list[Application]:
        found = applications.listing(self._argocd, ("metadata.annotations", "spec"))
        return [app for app in found if not app.is_temporary]

    @functools.cached_property
    def _readers(self) -> dict[_FileKey, list[tuple[str, str]]]:
        found: dict[_FileKey, list[tuple[str, str]]] = {}
        for app in self._listed:
            for source, path in _files_read(app):
                found.setdefault((urls.identity(source.get("repoURL", "")), path), []).append(
                    (app.name, _branch(source))
                )
        return found

    def other_reader(self, code: str, url: str, branch: str, path: str) -> str:
        """Name another Application that reads this file. One that follows HEAD may be on any branch."""
        found = self._readers.get((urls.identity(url), path), [])
        return next(
            (name for name, theirs in found if name != code and (theirs == branch or "" in (theirs, branch))), ""
        )

    def is_instance(self, name: str) -> bool:
        return any(app.name == name and LEDGER in app.annotations for app in self._listed)

    def healing_parent(self, app: Application) -> str:
        tracking = self._argocd.tracking
        tracker = tracking.tracker(app.as_resource())
        parents = (each for each in self._listed if tracking.name_of(each) == tracker and each.name != app.name)
        return next((each.name for each in parents if (each.automation or {}).get("selfHeal")), "") if tracker else ""


def layout_of(platform: Platform, app: Application, asked: Json, neighbours: Neighbours) -> Layout:
    """Raise if it cannot be adopted. The layout names a file that it reads, or a new one for its inline values."""
    if why := _obstacle(app, neighbours):
        raise _refusal(app, *why)
    layout = _read_or_new(platform, app, asked, neighbours)
    if app.automation is None and to_apply(app):
        why = "it is OutOfSync, and the auto-sync of an instance would deploy that at once", "Sync it first."
        raise _refusal(app, *why)
    return layout


def _read_or_new(platform: Platform, app: Application, asked: Json, neighbours: Neighbours) -> Layout:
    own = f"/{platform.org}/tenant-{app.name}"
    read = [
        Layout("" if platform.has_gitea and urls.same_repository(url, own) else url, path=path, ref=ref).with_branch_of(
            app
        )
        for ref, path in referenced(chart_source(app.sources))
        if (url := without_credentials(Layout(ref=ref).source(app.sources).get("repoURL", "")))
    ]
    chart = chart_source(app.sources)
    defaults = urls.identity(chart["repoURL"]), posixpath.normpath(f"{chart.get('path') or '/'}/values.yaml")
    read = [each for each in read if (urls.identity(_url(app, each)), each.path) != defaults]
    readers = {each: neighbours.other_reader(app.name, _url(app, each), each.branch, each.path) for each in read}
    unshared = [each for each in read if not readers[each] and each.path not in {one.addons for one in read}]
    fitting = [each for each in unshared if _fits(app, each, asked)]
    if fitting:
        chosen = _tenants_own(app, fitting)
        if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", chosen.branch):
            raise _refusal(app, "it reads its values at a fixed commit", "Point it at a branch.")
        return dataclasses.replace(
            chosen, repo=asked.get("values_repo") or (chosen.repo and urls.checked(chosen.repo, "its repoURL"))
        )
    if shared := next((each for each in read if readers[each] and _fits(app, each, asked)), None):
        has_inline = any(dig(chart_source(app.sources), "helm", name) for name in ("values", "valuesObject"))
        if "values_path" in asked or not (has_inline or unshared):
            what = f"{readers[shared]} reads its values file {shared.path} too"
            raise _refusal(app, what, "Name a new file of its own in values_repo and values_path.")
    if unshared and ("values_path" not in asked or _named_after(app, unshared)):
        files = ", ".join(f"{each.path} in {_url(app, each)}" for each in unshared)
        what = f"it reads {files}, and the task names another"
        raise _refusal(app, what, "Leave values_repo, values_branch and values_path out.")
    return _new_file(platform, app, asked)


def without_inline_values(app: Application) -> Application:
    manifest = app.manifest()
    helm = chart_source(Application(manifest).sources).get("helm") or {}
    for name in ("values", "valuesObject"):
        helm.pop(name, None)
    return Application({**manifest, "metadata": {**manifest["metadata"], "uid": app.uid}})


def verdict(platform: Platform, app: Application, asked: Json, neighbours: Neighbours) -> Json:
    """For the audit. It goes by Argo CD alone, and reads no repository."""
    found = {"name": app.name, "app_namespace": app.namespace, "project": app.project}
    try:
        if mark := app.annotations.get(LEDGER):
            raise _refusal(app, f"it belongs to the ledger {mark}", "")
        layout = layout_of(platform, app, asked, neighbours)
    except LifecycleError as error:
        return {**found, "adoptable": False, "why": str(error), "settings": {}}
    return {**found, "adoptable": True, "why": "", "settings": {**settings.of_application(app), **layout.as_options()}}


def _obstacle(app: Application, neighbours: Neighbours) -> tuple[str, str] | None:
    settings.instance_code(app.name, "its name")
    sets = [ref["name"] for ref in app.metadata.get("ownerReferences") or [] if ref.get("kind") == "ApplicationSet"]
    types = app.status.get("sourceTypes") or [app.status.get("sourceType")]
    charts = [
        source
        for source, kind in zip(app.sources, [*types, *[None] * len(app.sources)])
        if kind == "Helm" or (not kind and (source.get("chart") or source.get("helm")))
    ]
    if app.terminating:
        return "it is being deleted", ""
    if sets or (parent := neighbours.healing_parent(app)):
        owner = f"the ApplicationSet {sets[0]}" if sets else f"the Application {parent}"
        return f"{owner} would undo each change", "Release it from there first."
    if not charts or app.spec.get("sourceHydrator"):
        return "Argo CD does not render it with Helm", "Manage it with argocd_application."
    if len([each for each in charts if referenced(each)] or charts) > 1 or chart_source(app.sources) not in charts:
        return "nothing tells which of its sources is the tenant's chart", "Manage it with argocd_application."
    return None


def _tenants_own(app: Application, found: list[Layout]) -> Layout:
    in_own_repository = [each for each in found if not each.repo]
    if its_own := in_own_repository or _named_after(app, found):
        found = [each for each in its_own if posixpath.basename(each.path) == "values.yaml"] or its_own
    if len(found) > 1 and not in_own_repository:
        what = f"any of {', '.join(each.path for each in found)} may be the file with the tenant's values"
        raise _refusal(app, what, "Name it in values_path.")
    return found[-1]


def _new_file(platform: Platform, app: Application, asked: Json) -> Layout:
    layout = Layout().overlaid(asked)
    if not (layout.repo or platform.has_gitea):
        raise _refusal(app, "it has no values file of its own", "Name a new one in values_repo and values_path.")
    refs = {each["ref"]: each for each in app.sources if each.get("ref")}
    for ref, source in refs.items():
        there = dataclasses.replace(layout, ref=ref).with_branch_of(app)
        url = layout.repo or f"/{platform.org}/tenant-{app.name}"
        if urls.same_repository(source["repoURL"], url) and layout.branch in ("", there.branch):
            return there
    return dataclasses.replace(
        layout,
        ref=next(name for name in ("values", *(f"values{n}" for n in range(2, len(refs) + 3))) if name not in refs),
    )


def _named_after(app: Application, found: list[Layout]) -> list[Layout]:
    word = re.compile(rf"(?<![a-z0-9]){re.escape(app.name)}(?![a-z0-9])")
    places: tuple[Callable[[Layout], str], ...] = (
        lambda each: f"{each.path} {each.branch}",
        lambda each: urls.identity(_url(app, each)),
    )
    return next(filter(None, ([each for each in found if word.search(place(each))] for place in places)), [])


def _fits(app: Application, layout: Layout, asked: Json) -> bool:
    url = _url(app, layout)
    is_there = urls.same_repository(url, asked.get("values_repo", url)) and layout.branch in (
        "",
        asked.get("values_branch", layout.branch),
    )
    return is_there and asked.get("values_path", layout.path) == layout.path


def _url(app: Application, layout: Layout) -> str:
    return without_credentials(layout.source(app.sources)["repoURL"])


def _branch(source: Json) -> str:
    return (
        ""
        if source.get("targetRevision") == "HEAD"
        else str(source.get("targetRevision", "")).removeprefix("refs/heads/")
    )


def _files_read(app: Application) -> list[tuple[Json, str]]:
    """List each value file with the source whose repository has it."""
    found = []
    for source in app.sources:
        found += [(Layout(ref=ref).source(app.sources), path) for ref, path in referenced(source)]
        # Helm reads a chart's own file without being told.
        relative = ["values.yaml"] if source.get("path") else []
        relative += [each for each in dig(source, "helm", "valueFiles") or [] if not each.startswith("$")]
        found += [
            (source, posixpath.normpath(posixpath.join(source.get("path", ""), each)).lstrip("/")) for each in relative
        ]
    return found


def _refusal(app: Application, why: str, advice: str) -> LifecycleError:
    return LifecycleError("conflict", f"{app.name} cannot be adopted: {why}", advice=advice)
