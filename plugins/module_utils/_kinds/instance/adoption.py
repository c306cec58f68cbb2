"""Reads the layout of an Application that someone else has made, or says why it cannot be an instance."""

from __future__ import annotations

import dataclasses
import posixpath
import re

from ..._base.errors import LifecycleError
from ..._base.masking import without_credentials
from ..._base.task import Json, dig
from ..._decide.drift import to_apply
from ..._git import urls
from ..._model.application import LEDGER, Application
from . import settings
from .neighbours import Neighbours
from .platform import Platform
from .values import entries
from .values.layout import Layout, chart_source, has_reference


def layout_of(platform: Platform, app: Application, asked: Json, neighbours: Neighbours) -> Layout:
    """Raise if it cannot be adopted. The layout names a file that it reads, or a new one for its inline values."""
    if name := app.owning_set or neighbours.syncing_parent(app):
        what = (
            f"{app.name} cannot be adopted: the Application{'Set' * bool(app.owning_set)} {name} would undo each change"
        )
        raise LifecycleError("not_owned", what, advice="Release it from there first, or change it with argocd_commit.")
    if why := _obstacle(app):
        raise _refusal(app, *why)
    layout = _read_or_new(platform, app, asked, neighbours)
    if app.automation is None and to_apply(app):
        why = "it is OutOfSync, and the auto-sync of an instance would deploy that at once", "Sync it first."
        raise _refusal(app, *why)
    return layout


def _read_or_new(platform: Platform, app: Application, asked: Json, neighbours: Neighbours) -> Layout:
    """That no other reader is seen proves nothing. So a file is the tenant's only if the task or its path says so."""
    read = _files_of(platform, app, asked)
    readers = {each: neighbours.other_reader(app.name, _url(app, each), each.branch, each.path) for each in read}
    unshared = [each for each in read if not readers[each] and each.path not in {one.addons for one in read}]
    chart = chart_source(app.sources).get("path", "")
    named = [each for each in unshared if each.is_named_after(app.name, chart) or each.path == asked.get("values_path")]
    if fitting := [each for each in named if _fits(app, each, asked)]:
        chosen = _tenants_own(app, fitting)
        if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", chosen.branch):
            raise _refusal(app, "it reads its values at a fixed commit", "Point it at a branch.")
        return dataclasses.replace(
            chosen, repo=asked.get("values_repo") or (chosen.repo and urls.checked(chosen.repo, "its repoURL"))
        )
    has_inline = any(dig(chart_source(app.sources), "helm", name) for name in ("values", "valuesObject"))
    shared = next((each for each in read if readers[each] and _fits(app, each, asked)), None)
    if shared and ("values_path" in asked or not (has_inline or unshared)):
        what = f"{readers[shared]} reads its values file {shared.path} too"
        raise _refusal(app, what, "Name a new file of its own in values_repo and values_path.")
    if named:
        files = ", ".join(f"{each.path} in {_url(app, each)}" for each in named)
        what = f"it reads {files}, and the task names another"
        raise _refusal(app, what, "Leave values_repo, values_branch and values_path out.")
    if unshared and not (has_inline or "values_path" in asked):
        what = f"nothing shows that {' or '.join(each.path for each in unshared)} is this tenant's alone"
        raise _refusal(
            app, what, "If it is, name it in values_path. If not, name a new file in values_repo and values_path."
        )
    return _new_file(platform, app, asked)


def _files_of(platform: Platform, app: Application, asked: Json) -> list[Layout]:
    """The chart's own values count only if the task names them, and so does what only a pattern finds."""
    chart, wanted, found = chart_source(app.sources), asked.get("values_path", ""), []
    defaults = entries.read("values.yaml", app, chart, platform.home)
    for entry in [*entries.of(app, chart, platform.home), defaults]:
        layout = Layout(path=wanted if entry.covers(wanted) else entry.path, ref=entry.ref or "", home=platform.home)
        if not entry.path or not (url := _url(app, layout)):
            continue
        is_default = layout.path == defaults.path and urls.same_repository(url, chart["repoURL"])
        if layout.path == wanted or not (is_default or entry.is_pattern):
            is_own = platform.has_gitea and urls.same_repository(url, f"/{platform.org}/tenant-{app.name}")
            found.append(dataclasses.replace(layout, repo="" if is_own else url).with_branch_of(app))
    return [*dict.fromkeys(found)]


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


def _obstacle(app: Application) -> tuple[str, str] | None:
    settings.instance_code(app.name, "its name")
    types = app.status.get("sourceTypes") or [app.status.get("sourceType")]
    charts = [
        source
        for source, kind in zip(app.sources, [*types, *[None] * len(app.sources)])
        if kind == "Helm" or (not kind and (source.get("chart") or source.get("helm")))
    ]
    if app.terminating:
        return "it is being deleted", ""
    if not charts or app.spec.get("sourceHydrator"):
        return "Argo CD does not render it with Helm", "Manage it with argocd_application."
    if len([each for each in charts if has_reference(each)] or charts) > 1 or chart_source(app.sources) not in charts:
        return "nothing tells which of its sources is the tenant's chart", "Manage it with argocd_application."
    return None


def _tenants_own(app: Application, found: list[Layout]) -> Layout:
    in_own_repository = [each for each in found if not each.repo]
    its_own = in_own_repository or found
    found = [each for each in its_own if posixpath.basename(each.path) == "values.yaml"] or its_own
    if len(found) > 1 and not in_own_repository:
        what = f"any of {', '.join(each.path for each in found)} may be the file with the tenant's values"
        raise _refusal(app, what, "Name it in values_path.")
    return found[-1]


def _new_file(platform: Platform, app: Application, asked: Json) -> Layout:
    layout = Layout(home=platform.home).overlaid(asked)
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


def _fits(app: Application, layout: Layout, asked: Json) -> bool:
    url = _url(app, layout)
    is_there = urls.same_repository(url, asked.get("values_repo", url)) and layout.branch in (
        "",
        asked.get("values_branch", layout.branch),
    )
    return is_there and asked.get("values_path", layout.path) == layout.path


def _url(app: Application, layout: Layout) -> str:
    return without_credentials(layout.source(app.sources).get("repoURL", ""))


def _refusal(app: Application, why: str, advice: str) -> LifecycleError:
    return LifecycleError("conflict", f"{app.name} cannot be adopted: {why}", advice=advice)
