"""Asks Argo CD what a spec would render, and what of that the cluster has."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping

from .._base.resources import Key
from .._base.task import Json
from .._decide import renderings
from .._decide.comparison import rebased
from .._decide.readiness import has_error
from .._decide.renderings import Rendering
from .._model.application import Application, sources_of
from .._model.objects import Managed, Upcoming
from .handle import AppHandle, RenderError
from .owned_objects import as_compared
from .preview import Preview


class Renderer:
    """`handle` is the live Application, if there is one."""

    def __init__(self, app: Application, handle: AppHandle | None, preview: Preview) -> None:
        self._app, self._handle, self._preview = app, handle, preview

    @functools.cached_property
    def present(self) -> Rendering | None:
        """What the live Application renders now. A change may be the repair of one that renders nothing."""
        with contextlib.suppress(RenderError):
            return renderings.keyed(self._handle.manifests(), self._app.spec) if self._handle else None
        return None

    def _render(self, spec: Json, *, in_full: bool) -> Rendering:
        """Without `in_full`, only the names of the objects are sure to be exact."""
        if self._handle and (revisions := renderings.only_revisions(self._handle.app, spec)) is not None:
            return renderings.keyed(self._handle.manifests(revisions), spec)
        after = renderings.keyed(self._preview.manifests(spec), spec)
        if self.present is None or (self.present.keys() == after.keys() and not in_full):
            return after
        with contextlib.suppress(RenderError):
            before = renderings.keyed(self._preview.manifests(self._app.spec), self._app.spec)
            return dict(rebased(before, after, self.present))
        return after

    def compare(self, rendering: Rendering, spec: Json, *, in_full: bool) -> list[Managed]:
        """Without `in_full`, a preview looks only if there are Secrets, or objects that the Application lacks."""
        compared = as_compared(self._handle)
        has_secrets = any(key[:2] == ("", "Secret") for key in rendering)
        has_new_hooks = renderings.sync_hooks(rendering).keys() - (self.present or {}).keys()
        if in_full or has_secrets or has_new_hooks or self._new_in(rendering, compared):
            compared += self._preview.managed(spec)
        unseen = self._new_in(rendering, compared)
        # What a comparison leaves out of its own rendering is of a kind that Argo CD excludes.
        excluded = renderings.keyed(self._preview.manifests(spec), spec) if unseen else {}
        return renderings.combined(rendering, compared, [key for key in unseen if key not in excluded])

    def upcoming(self, new: Application, spec: Json, *, in_full: bool = False) -> Upcoming:
        """`spec` renders what `new` is going to."""
        rendering = self._render(spec, in_full=in_full)
        app = Application({**new.raw, "status": self._app.status})
        return Upcoming(app, spec, rendering, self.compare(rendering, spec, in_full=in_full))

    def hide_secret_values(self, upcoming: Upcoming) -> None:
        """For a diff between the live Application and what is to come."""
        spec, keys = upcoming.spec, [*upcoming.rendering, *(each.key for each in upcoming.rendered)]
        if self._handle:
            self._handle.hide_secret_values([*keys, *(self.present or {})])
        if not (self._handle and sources_of(spec) == self._app.sources) and not self._preview.obstacle(spec):
            self._preview.hide_secret_values(spec, keys)

    def _new_in(self, rendering: Rendering, compared: list[Managed]) -> list[Key]:
        unknown = renderings.unknown_to(compared, rendering)
        is_compared = compared and self._handle and not has_error(self._handle.app)
        return [key for key in unknown if not (is_compared and key in (self.present or {}))]


def as_it_stands(handle: AppHandle, revisions: Mapping[int, str] | None = None) -> Upcoming:
    """Give what a sync applies. That takes no preview, so what only other revisions render is unseen."""
    app, compared = handle.app, as_compared(handle)
    rendering = renderings.keyed(handle.manifests(revisions), app.spec)
    unseen = renderings.unknown_to(compared, rendering) if revisions else []
    return Upcoming(app, app.spec, rendering, renderings.combined(rendering, compared, unseen))
