"""Previews a change of a live instance: what it would take over, prune, and do to generated Secrets."""

from __future__ import annotations

import dataclasses
import functools

from ..._argocd import generated_secrets, preview, prune, takeover
from ..._argocd.generated_secrets import SecretKeys
from ..._argocd.handle import AppHandle
from ..._argocd.owned_objects import Managed
from ..._argocd.preview import Preview
from ..._base.errors import LifecycleError, RequestError
from ..._base.fence import no_lock
from ..._base.masking import disguised, secret_values, texts
from ..._base.resources import Resource
from ..._base.task import Json, dig
from ..._base.yaml_text import merged, same
from ..._engine import volumes
from ..._model.application import Application
from ..._model.plan import Hazard, Item
from ..application import cluster_changes
from . import rollout
from .instance import Instance
from .values.files import ValuesFiles
from .values.layout import chart_source, inline_values
from .values.store import ValuesStore

MOST_TEXTS, LONGEST_TEXT = 500, 4096


@dataclasses.dataclass(frozen=True)
class Effects:
    items: list[Item] = dataclasses.field(default_factory=list)
    # What the change takes out of the chart.
    removed: list[Resource] = dataclasses.field(default_factory=list)
    # Without a preview, that is all that the chart had: only the rollout will show which of it has left.
    is_exact: bool = True
    # Keys to keep from before the commit, and keys that the values now give.
    generated: SecretKeys = dataclasses.field(default_factory=dict)
    given: SecretKeys = dataclasses.field(default_factory=dict)
    has_new_secrets: bool = False
    shares_objects: bool = False


def of_update(instance: Instance, handle: AppHandle, spec: Json) -> Effects:
    """The status of `handle` is current. `spec` has the planned values inline."""
    app = handle.app
    # While the source does not render, its status lists what an earlier commit had.
    before = [] if app.condition("ComparisonError") else app.prunable
    with preview.previewing(instance.argocd, app, app.project, no_lock, spec) as trial:
        if not trial:
            return Effects(removed=before, is_exact=False)
        after = trial.render(spec)
        generated, given = _secrets(handle, trial, spec, after)
    staying = {each.key for each in after if each.target}
    leaving = [each for each in before if each.key not in staying]
    pruning = prune.plan(handle, leaving, leaving, volumes=bool(instance.options.deleting.delete_volumes))
    return Effects(
        items=takeover.by_update(instance.argocd, app, after)
        + volumes.of_others(instance, app.site, after)
        + prune.with_risks(handle, pruning).items,
        removed=[item.resource.because("") for item in pruning.items if item.resource.uid],
        generated=generated,
        given=given,
        has_new_secrets=bool(generated_secrets.compared(after)[2]),
        shares_objects=rollout.shares_objects(instance, app, after),
    )


def secrets_of_the_data(instance: Instance, app: Application) -> SecretKeys:
    """Find the keys that a restore would render anew, also those that no task has kept yet.

    Where that cannot be seen, each Secret is listed, without keys.
    """
    known = generated_secrets.kept(app)
    if app.terminating or instance.task.check_mode or not generated_secrets.has_secrets(app):
        return known
    try:
        with preview.previewing(instance.argocd, app, app.project, no_lock) as trial:
            if trial:
                return generated_secrets.union(known, generated_secrets.compared(trial.render(app.spec))[1])
    except LifecycleError as error:
        # The delete must reach its own stall, which force can end.
        if error.reason != "stalled" and not (isinstance(error, RequestError) and error.status == 400):
            raise
    instance.task.warn(
        f"All Secrets of {app.name} are kept, but a restore may overwrite those that its chart generates."
    )
    return generated_secrets.union(known, {each.key: frozenset() for each in app.rendered if each.kind == "Secret"})


def _secrets(handle: AppHandle, trial: Preview, spec: Json, after: list[Managed]) -> tuple[SecretKeys, SecretKeys]:
    app = handle.app
    changing, kept = generated_secrets.compared(after)[1], generated_secrets.kept(app)
    generated: SecretKeys = {}
    if generated_secrets.without(changing, kept) and not app.condition("ComparisonError"):
        generated = generated_secrets.find(handle, trial)
    suspects = generated_secrets.common(generated_secrets.union(kept, generated), changing)
    values = [dig(source, "helm", "valuesObject") for source in spec["sources"]]
    secrets = secret_values(values)
    candidates = sorted(
        {each for each in texts(values) if 0 < len(each) <= LONGEST_TEXT}, key=lambda each: (each not in secrets, each)
    )
    return generated, generated_secrets.now_given(trial, spec, after, suspects, candidates[:MOST_TEXTS])


def foresee(
    store: ValuesStore, handle: AppHandle | None, new: Application, files: ValuesFiles, inline: Json | None
) -> Json:
    """Give `changes` and `alerts`. `inline` is the spec of the trial rendering, if the values or the chart change."""
    instance, options = store.instance, store.instance.options
    app = handle.app if handle else new

    def planner(rendered: list[Managed]) -> list[Item]:
        hazard = Hazard.UNCLAIMED if handle else Hazard.EARLIER_DATA
        items = takeover.by_update(instance.argocd, app, rendered, hazard) + volumes.of_others(
            instance, new.site, rendered
        )
        if not handle:
            return items
        leaving, removed = (
            cluster_changes.leaving(handle, rendered),
            {each.key for each in app.prunable + instance.record.removed},
        )
        asked = [each for each in leaving if each.key in removed or app.prunes]
        pruning = prune.plan(handle, leaving, asked, volumes=bool(options.deleting.delete_volumes))
        return items + prune.with_risks(handle, pruning).items

    spec = _with_changed_values(store, new, files, inline) if handle and inline else inline or new.spec
    consent = options.consent_to_update if handle else options.consent_to_create
    return cluster_changes.foresee(instance.argocd, app, spec, planner, consent)


def _with_changed_values(store: ValuesStore, new: Application, files: ValuesFiles, inline: Json) -> Json:
    """The trial rendering disguises secrets, which would all look changed. Here those that stay come from git."""
    layout, task, spec = store.layout, store.instance.task, new.manifest()["spec"]
    helm, names = chart_source(spec["sources"])["helm"], layout.files(new)
    stored = {name: files.readable(name) for name in names}
    before: Json = functools.reduce(merged, (each or {} for each in stored.values()), {})
    after = files.as_helm_sees(names)
    task.secrets |= (old_secrets := secret_values(before))
    if None in stored.values() or not same(merged(before, after), after):
        # No value can be laid over a key to take it away.
        if old_secrets & secret_values(after):
            task.warn(f"What {new.name} makes of its secret values may show as changed, though they are not.")
        return inline
    changed = disguised(_differing(before, after), secret_values(after))
    helm["valuesObject"] = merged(changed, inline_values(helm))
    helm.pop("values", None)
    return dict(spec)


def _differing(before: Json, after: Json) -> Json:
    found = {key: value for key, value in after.items() if key not in before or not same(before[key], value)}
    return {
        key: _differing(before[key], value) if isinstance(value, dict) and isinstance(before.get(key), dict) else value
        for key, value in found.items()
    }
