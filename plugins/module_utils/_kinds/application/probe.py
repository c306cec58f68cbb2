"""The Application through which the gate looks. It has the real name, and becomes the real one.

Whatever renders a delete hook gets its finalizer from the controller, and runs it when it is deleted. So a probe is
born ignored. If its source has such a hook, the controller gets it emptied, and a preview shows the rest.
"""

from __future__ import annotations

import copy

from ..._argocd import temporary_apps
from ..._argocd.handle import AppHandle, RenderError
from ..._argocd.owned_objects import managed
from ..._argocd.preview import Preview, previewing
from ..._argocd.renderer import Renderer
from ..._base.resources import Resource
from ..._base.task import Json
from ..._decide import renderings
from ..._decide.ownership import delete_hook
from ..._decide.renderings import Rendering
from ..._model.application import IGNORED, PROBE, Application, sources_of
from ..._model.objects import Managed

_HARMLESS = ("Delete=false", "Prune=false")


def manifest_of(manifest: Json, nonce: str) -> Json:
    """Give it as it is born."""
    probe = copy.deepcopy(manifest)
    metadata, spec = probe["metadata"], probe["spec"]
    metadata.pop("finalizers", None)
    metadata["annotations"] = {**(metadata.get("annotations") or {}), PROBE: nonce, **IGNORED}
    metadata["labels"] = {**(metadata.get("labels") or {}), **temporary_apps.LABELS}
    policy = {name: each for name, each in (spec.get("syncPolicy") or {}).items() if name not in ("automated", "retry")}
    spec["syncPolicy"] = {**policy, "syncOptions": [*_HARMLESS, *(policy.get("syncOptions") or [])]}
    # Argo CD takes the dry run for its sync of this source, and would then only self-heal, which skips the hooks.
    # A reference that nothing uses makes it another source, so the real one gets a full first sync.
    rendering = [each for each in sources_of(spec) if each.get("path") or each.get("chart")]
    for source in [each for each in rendering or sources_of(spec) if not each.get("ref")][:1]:
        source["ref"] = "probe"
    if len(spec.get("sources") or []) == 1:
        # The controller panics at a reference in a list of one.
        spec["source"] = spec.pop("sources")[0]
    return probe


class Lookout:
    def __init__(self, handle: AppHandle) -> None:
        self.handle, self._spec = handle, handle.app.spec
        # What its source renders, if the controller must not see that.
        self._withheld: Rendering | None = None
        self._previewed: tuple[Application, list[Managed]] | None = None

    def hand_to_controller(self, *, must_render: bool) -> None:
        handle, manifest = self.handle, self.handle.app.annotated(dict.fromkeys(IGNORED))
        try:
            rendering = renderings.keyed(handle.manifests(), self._spec)
        except RenderError:
            if must_render:
                raise
            rendering = None
        has_hooks = any(delete_hook(Resource.from_manifest(each)) for each in (rendering or {}).values())
        if has_hooks and not Preview(handle.argocd, handle.app, handle.fence).obstacle(self._spec):
            self._withheld = rendering
        for source in sources_of(manifest["spec"]) if self._withheld or rendering is None else ():
            emptied = renderings.emptied(source)
            source.clear()
            source.update(emptied)
        handle.replace(lambda _: manifest)

    def untracked(self) -> list[Resource]:
        """List the live objects that an emptied probe does not show, though its source renders them."""
        handle = self.handle
        if not self._withheld:
            return []
        spec = renderings.at_revisions(self._spec, handle.app.revisions)
        with previewing(handle.argocd, handle.app, handle.fence) as preview:
            status = preview.compare(spec).status
            rendered = Renderer(handle.app, None, preview).compare(self._withheld, spec, in_full=True)
        keys = {each.key for each in rendered}
        entries = [each for each in handle.app.resources if Resource.from_entry(each).key not in keys]
        entries += [dict(zip(("group", "kind", "namespace", "name"), key)) for key in keys]
        status = {**status, "resources": entries}
        self._previewed = Application({**handle.app.raw, "spec": spec, "status": status}), rendered
        return [each.live for each in rendered if each.live]

    @property
    def app(self) -> Application:
        """As it would be with its real source."""
        return self._previewed[0] if self._previewed else self.handle.app

    def managed(self) -> list[Managed]:
        return self._previewed[1] if self._previewed else managed(self.handle)

    def renderer(self, preview: Preview) -> Renderer:
        return Renderer(self.app, None if self._previewed else self.handle, preview)
