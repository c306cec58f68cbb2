"""Puts an instance's Application together: its settings, its values, its Namespace and what the user lays over it."""

from __future__ import annotations

from ..._base.task import Json
from ..._model.application import Application
from . import own_namespace
from .overlay import Overlay
from .settings import Settings
from .values.layout import VALUES_FILE, VALUES_REPO, chart_source
from .values.store import ValuesStore


def describe(
    store: ValuesStore,
    chosen: Settings,
    names: list[str],
    live: Application | None = None,
    overlay: Overlay | None = None,
) -> Json:
    """`names` are the tenant's files that the chart is to read."""
    instance, layout = store.instance, store.layout
    app = Application(chosen.manifest(instance.code, instance.mark, live))
    annotations = {name: value for name, value in app.annotations.items() if name not in (VALUES_FILE, VALUES_REPO)}
    app.metadata["annotations"] = {**annotations, **layout.annotations}
    chart, read = chart_source(app.sources), layout.files(app)
    if not layout.source(app.sources):
        app.sources.append(store.source(chosen.gitea_clone_url))
    helm = chart["helm"] = chart.get("helm") or {}
    helm["valueFiles"] = [*(helm.get("valueFiles") or []), *(layout.entry(name) for name in names if name not in read)]
    manifest = overlay.laid_over(app.raw, layout) if overlay else app.raw
    return own_namespace.marked(manifest, instance.argocd, own=chosen.own_namespace)
