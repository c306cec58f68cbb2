"""What a create and an update share: trying the values first, and awaiting the rollout afterwards."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import json
from typing import Callable

from ..._argocd import applications, generated_secrets, preview, schema
from ..._argocd.client import RESYNC_SECONDS
from ..._argocd.handle import AppHandle
from ..._argocd.owned_objects import Managed
from ..._argocd.tracking import Tracking
from ..._base import yaml_edit
from ..._base.errors import InputError, LifecycleError
from ..._base.masking import disguised, secret_values
from ..._base.resources import listed
from ..._base.task import Json
from ..._base.waiting import Pending, Wait
from ..._decide.checks import check
from ..._decide.comparison import compared_with_spec
from ..._engine.changes import NAMED_BY_TASK
from ..._git import urls
from ..._model.application import GENERATE_PATHS, Application
from ..._model.plan import Action, Item, Plan
from ..application.gate import GateResult
from ..application.rollout import Readiness
from .instance import Instance
from .settings import Settings
from .values import shadowing
from .values.files import ValuesFiles
from .values.layout import chart_source
from .values.store import ValuesStore

# The trial rendering has the values inline, and Kubernetes takes no request of over 3 MiB.
MOST_BYTES = 3_000_000
_DEPLOYED = ("chart_repo", "chart", "chart_path", "chart_revision")


def try_out(store: ValuesStore, manifest: Json, files: ValuesFiles, method: str) -> Json:
    """Have Argo CD render the chart with the planned values, so that bad ones fail before they are committed.

    Return a spec that renders the same.
    """
    instance, layout, new = store.instance, store.layout, Application(manifest)
    if instance.options.application:
        schema.check(instance.argocd, "Application", new.spec)
    _require_readable(store, new, files)
    values = files.as_helm_sees(layout.files(new))
    instance.task.secrets |= (secrets := secret_values(values))
    if (size := len(json.dumps(values, separators=(",", ":")))) > MOST_BYTES:
        raise InputError(f"the values of {instance.code} take {size:,} bytes as JSON, and the limit is {MOST_BYTES:,}")
    shadowing.refuse(manifest, files)
    for each in files.differences(instance.code):
        store.warn_of_secrets(each.subject.removesuffix(f" of {instance.code}"), each.after or {}, each.before)
    for name in sorted(files.rewritten):
        instance.task.warn(
            f"This change takes comments out of {name} of {instance.code}. Most are kept with the Python package "
            f"ruamel.yaml, in a file of up to {yaml_edit.MOST_CHARACTERS:,} characters."
        )

    def render(tried: Json) -> Json:
        inline = layout.with_inline_values(manifest, tried)
        applications.rehearse(instance.argocd, inline, validate=True, method=method)
        return dict(inline["spec"])

    try:
        # Argo CD's server may log the request, so secrets go along only if the chart does not render without them.
        return render(disguised(values, secrets))
    except LifecycleError as error:
        if not secrets or error.reason != "invalid_input":
            raise
        return render(values)


def shares_objects(instance: Instance, app: Application, rendered: list[Managed]) -> bool:
    """FailOnSharedResource would fail each sync over a labelled CRD, and the first over what `adopt` takes."""
    tracking = Tracking(instance.argocd)
    labelled = any(
        each.target and each.key[1] == "CustomResourceDefinition" and tracking.tracker(each.target) for each in rendered
    )
    trackers = {tracking.tracker(each.live) for each in rendered if each.live and each.target}
    return labelled or bool(trackers - {"", tracking.name_of(app)})


def currency(store: ValuesStore, commit: str | None) -> Callable[[Application], bool]:
    """Make the test of whether a status is about these values. A later commit may hide ours from Argo CD."""
    at = functools.cache(functools.partial(store.is_current, commit))

    def is_current(app: Application) -> bool:
        revision = store.layout.revision(app)
        return not store.layout.source(app.sources) or (bool(revision) and at(revision))

    return is_current


def readiness(store: ValuesStore, handle: AppHandle, commit: str | None, *, changed: bool) -> Readiness:
    instance = store.instance

    def asked_part(app: Application) -> list[str]:
        return [getattr(Settings.of(app), name) for name in _DEPLOYED if name in instance.options.settings]

    written, deleting = asked_part(handle.app), dataclasses.replace(instance.options.deleting, protected=None)
    return Readiness(
        handle,
        instance.options.waiting,
        currency(store, commit),
        lambda app: asked_part(app) == written,
        deleting=deleting,
        changed=changed,
    )


def render_anew(handle: AppHandle) -> None:
    """An adopted Application may tell Argo CD to keep its last rendering for a commit of the values."""
    name = handle.app.name
    if GENERATE_PATHS in handle.app.annotations:
        wait = Wait(handle.argocd.task, name, f"the rollout of {name}", RESYNC_SECONDS)
        wait.until(lambda: handle.refresh(hard=True) or Pending("waiting for Argo CD to render it"))


def reach(reached: Readiness, *, has_new_secrets: bool) -> None:
    """Await the rollout. What the chart has generated is kept as soon as it is there, before another rendering."""
    if has_new_secrets:
        try:
            reached.reach(lambda app: _has_its_secrets(reached, app))
        except LifecycleError as error:
            if error.reason in ("stalled", "sync_failed"):
                with contextlib.suppress(LifecycleError):
                    _keep_generated(reached.handle)
            raise
        if not reached.waiting.wait:
            _await_secrets(reached)
        _keep_generated(reached.handle)
    reached.reach()


def result(store: ValuesStore, passed: GateResult, reached: Readiness, commit: str | None) -> Json:
    app, planned = passed.handle.app, {(item.resource.key, item.action) for item in passed.plan}
    plan = passed.plan + [item for item in reached.pruned if (item.resource.key, item.action) not in planned]
    pruned = [item.resource for item in reached.pruned if item.action is Action.PRUNE and reached.waiting.wait]
    return {
        **{"code": store.instance.code, "uid": app.uid, "repository": str(store), "commit": commit},
        **{"application": app.summary(), "deleted": listed(pruned), "retained": listed(reached.spared)},
        **dataclasses.replace(passed, plan=plan).result(),
    }


def _require_readable(store: ValuesStore, new: Application, files: ValuesFiles) -> None:
    """Check what the trial rendering cannot show, since it has the values inline."""
    layout, chart = store.layout, chart_source(new.sources)
    for name in [] if chart["helm"].get("ignoreMissingValueFiles") else layout.files(new):
        if not (files.will_have(name) or {*name} & {*"$*?["}):
            raise InputError(f"{new.name} is to read {name}, which is not on the branch {store.branch} of {store}")
    values = layout.source(new.sources)
    if urls.normal(chart["repoURL"]) == urls.normal(values["repoURL"]):
        revisions = {source.get("targetRevision") or "HEAD" for source in (chart, values)}
        if not revisions <= {store.branch, f"refs/heads/{store.branch}", "HEAD"}:
            what = f"chart and values of {new.name} are in one repository, which Argo CD reads at one revision only"
            raise InputError(what, advice=f"Leave chart_revision out, or make it {store.branch}.")


def _has_its_secrets(reached: Readiness, app: Application) -> bool:
    is_known = app.sync_status in ("Synced", "OutOfSync") and compared_with_spec(app) and reached.is_current(app)
    late = {each.key for each in app.out_of_sync} & {each.key for each in app.rendered if each.kind == "Secret"}
    return is_known and not late


def _await_secrets(reached: Readiness) -> None:
    """Only a Secret that is on the cluster can be told from a generated one."""
    handle, name = reached.handle, reached.handle.app.name

    def look() -> bool | Pending:
        return _has_its_secrets(reached, handle.require()) or Pending("waiting for its Secrets", soon=True)

    try:
        Wait(handle.argocd.task, name, f"the rollout of {name}", generated_secrets.SECRETS_SECONDS).until(look)
    except LifecycleError as error:
        if error.reason != "stalled":
            raise
        handle.argocd.task.warn(
            f"The Secrets of {name} are not there yet. Generated ones are kept from its next update."
        )


def _keep_generated(handle: AppHandle) -> None:
    app = handle.app
    with preview.previewing(handle.argocd, app, app.project, handle.fence) as trial:
        found = generated_secrets.find(handle, trial) if trial else {}
    if not generated_secrets.without(found, generated_secrets.kept(app)):
        return

    def edit(latest: Application) -> Json:
        return generated_secrets.keeping(
            latest.manifest(), generated_secrets.union(generated_secrets.kept(latest), found)
        )

    handle.replace(edit, check(Plan([Item(app.as_resource(), Action.OVERWRITE, NAMED_BY_TASK)])))
