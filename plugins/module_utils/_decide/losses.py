"""The ways in which a sync takes an object that is still in the source, and what a change has taken.

Argo CD deletes a hook to make it anew, and so it does with what has Force=true. A StatefulSet may delete the claims of
the pods that it no longer has. Whatever goes takes along all that it owns.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from .._base.resources import Resource
from .._base.task import Json, dig
from .._base.yaml_text import same
from .._model.application import APPLICATION, Application, revisions_of, sources_of
from .._model.claims import claims_of, deletes_claims, names_claim, noted_on
from .._model.evidence import Cause
from .._model.objects import Holdings, Inventory, Managed, SecretKeys, Upcoming
from .._model.plan import Action, Item, is_secret, volumes_in
from .._model.tracking import CONTROLLER, app_option, own_option
from . import immutable, pruning, renderings, secret_keys
from .comparison import equivalent


def foreseen(upcoming: Upcoming, found: Inventory) -> list[Item]:
    """Plan the volumes, Namespaces and child Applications that go, by what takes them."""
    causes = {each.key: each.why for _, going in takers(upcoming, found) for each in going}
    holders = [each for each in found.objects if each.resource.key[:2] in (("", "Namespace"), APPLICATION)]
    return [
        Item(each.resource.because(causes[each.resource.key]), Action.DELETE, each.owner)
        for each in found.volumes + holders
        if each.resource.key in causes
    ]


def takers(upcoming: Upcoming, found: Inventory) -> Iterator[tuple[Resource, list[Resource]]]:
    """Give each object whose sync takes something, with all that it takes."""
    compared = {each.key: each for each in upcoming.rendered}
    for live in (each.resource for each in found.objects):
        if not (target := renderings.manifest_of(live.key, upcoming.rendering)):
            continue
        if why := _why_replaced(upcoming.app, live, Resource.from_manifest(target), compared.get(live.key)):
            # This sync may leave its claims, but its retry, or the next, would not.
            below = pruning.family([live], found)[1:] + (claims_of(live) if deletes_claims(target) else [])
            itself = live.because(f"Argo CD makes it anew, since {why}")
            yield live, [itself, *(each.because(f"it goes with {live}") for each in below)]
        elif live.key[:2] == ("apps", "StatefulSet"):
            after = _with_replicas(upcoming.app, live, target, compared.get(live.key))
            if claims := scaled_away(live, after):
                yield live, claims


def scaled_away(live: Resource, spec: Json) -> list[Resource]:
    """Name the claims that a StatefulSet deletes once it has this spec."""
    if not deletes_when_scaled(spec):
        return []
    staying = {each.key for each in claims_of(dataclasses.replace(live, manifest={"spec": spec}))}
    return [each.because(f"{live} has whenScaled: Delete") for each in claims_of(live) if each.key not in staying]


def deletes_when_scaled(spec: Json) -> bool:
    return bool(dig(spec, "persistentVolumeClaimRetentionPolicy", "whenScaled") == "Delete")


def at_stake(app: Application, found: Inventory) -> list[Resource]:
    """List its volumes, or itself if it may have some that are out of sight."""
    may_hide = not found.seen.is_yes and (app.may_have_volumes if app.resources else app.may_have_objects)
    borrowed = found.borrowed if any(is_secret(each.resource) for each in found.objects) else []
    return [each.resource for each in found.volumes] or borrowed or ([app.as_resource()] if may_hide else [])


def is_exposed(app: Application, found: Inventory) -> bool:
    """Without a rendering, tell whether it has a habit by which a change of its source takes data."""
    live = [each.resource for each in found.objects if not each.parents]
    keys, made = secret_keys.of(live), [each.resource for each in found.volumes] + found.made_secrets
    holders = [each for each in live if any(one in made for one in pruning.family([each], found))]
    return (
        app.prunes
        or any(_why_replaced(app, each, each, None) for each in holders)
        or any(deletes_when_scaled(each.manifest.get("spec") or {}) for each in live)
        or (app.may_be_random and bool(secret_keys.without(keys, secret_keys.held(app, keys, ["data"]))))
    )


def replaced_notes(upcoming: Upcoming, found: Inventory, generated: SecretKeys) -> tuple[SecretKeys, list[Resource]]:
    """Give the passwords whose Secret the sync replaces, and the claims that it must name and would then not."""
    unmounted = pruning.unmounted(pruning.leaving(upcoming.app, upcoming.rendered), found, upcoming.rendered)
    wiped = [
        each.key
        for each in upcoming.rendered
        if each.key in generated and each.live and each.target and {*unmounted} - {*noted_on(each.target)}
        if "Replace" in _sync_options(upcoming.app, each.live, each.target)
    ]
    return {key: generated[key] for key in wiped}, unmounted


def hook_secrets(upcoming: Upcoming, found: Inventory) -> tuple[list[Resource], list[Resource]]:
    """Argo CD compares no hook. List the live Secrets that it makes anew as one, and those that have only been one."""
    live = [each.resource for each in found.objects if is_secret(each.resource)]
    targets = {each.key: upcoming.rendering[each.key] for each in live if each.key in upcoming.rendering}
    hooks = renderings.sync_hooks(targets)
    former = (each for each in live if each.key in targets and not renderings.hook_phases(targets[each.key]))
    return [each for each in live if each.key in hooks], [
        each for each in former if renderings.hook_phases(each.manifest)
    ]


def gone(before: Holdings, after: Holdings) -> list[Resource]:
    """List its own objects and its volumes that have gone. What has only left Argo CD's sight has not."""
    hidden = {each.key for each in after.found.out_of_sight(before.found.claims)}
    # It shows an object that it does not track only while the source has that.
    rendered = {each.key for each in after.app.rendered}
    untracked = [each for each in before.found.objects if each.owner.cause is Cause.NOT_RECORDED and not each.is_claim]
    left = [each.resource for each in untracked if each.resource.key not in rendered]
    hidden |= {each.key for each in left} | {each.resource.key for each in before.found.below(left)}
    there = {each.resource.uid for each in after.found.objects if not volumes_in([each.resource])}
    there |= {each.uid for each in after.volumes}
    roots = [each.resource for each in before.found.objects if not (each.parents or volumes_in([each.resource]))]
    own = [each for each in roots if not (renderings.hook_phases(each.manifest) or each.terminating)]
    return [each for each in own + before.volumes if each.uid not in there and each.key not in hidden]


def other_volumes(before: Holdings, after: Holdings) -> dict[str, Any]:
    """Sort those that it did not have into `empty` and `older` ones. A further replica's is neither."""
    earlier, sets = (
        [each.resource for each in one.found.objects if each.resource.kind == "StatefulSet"] for one in (before, after)
    )
    known = {each.uid for each in before.volumes}
    others = [each for each in after.volumes if each.uid not in known]
    # A StatefulSet makes its claims itself, so one that is older was someone else's.
    older = [claim for claim in others if any(names_claim(each, claim) and _born(claim) < _born(each) for each in sets)]
    added = [
        claim
        for claim in others
        if any(names_claim(each, claim) and claim.key not in {one.key for one in claims_of(each)} for each in earlier)
    ]
    return {
        "empty": [each.because("it is new") for each in others if each not in older + added],
        "older": [each.because("it is older than its StatefulSet") for each in older if each not in added],
    }


def changed_keys(before: Holdings, after: Holdings, watched: SecretKeys) -> SecretKeys:
    """Argo CD masks the data. But it shows whether a key equals its own rendering, and Kubernetes who wrote it."""
    now, kept, found = {each.key: each for each in after.secrets}, secret_keys.kept(after.app), {}
    deployed = [(sources_of(each), revisions_of(each)) for each in before.app.status.get("history") or []]
    # An earlier rendering may come from the cache, and rightly equal what it has written.
    is_fresh = not any(equivalent([*each], [after.app.sources, after.app.revisions]) for each in deployed)
    is_same = equivalent(*([each.app.sources, each.app.revisions] for each in (before, after)))
    cached = secret_keys.compared(before.secrets)[0] if is_same else {}
    for key, was in {each.key: each.live for each in before.secrets if each.live}.items():
        names = watched.get(key, frozenset()) & secret_keys.of([was]).get(key, frozenset())
        if not (key in now and (live := now[key].live)):
            found[key] = names
        elif live.metadata.get("resourceVersion") != was.metadata.get("resourceVersion"):
            rendered = secret_keys.without(secret_keys.compared([now[key]])[0], cached).get(key, ()) if is_fresh else ()
            taken = {name for name in kept.get(key, ()) if _has_new_writer(was, live, name)}
            found[key] = names & {*rendered, *taken, *(names - live.manifest.get("data", {}).keys())}
    return secret_keys.filled(found)


def writers(secret: Resource, name: str) -> set[str]:
    """Name the managers of one key."""
    return {
        each["manager"]
        for each in secret.metadata.get("managedFields") or []
        if f"f:{name}" in (dig(each, "fieldsV1", "f:data") or {})
    }


def _why_replaced(app: Application, live: Resource, target: Resource, compared: Managed | None) -> str:
    if renderings.sync_hooks({live.key: target.manifest}):
        return "it is a hook"
    options = _sync_options(app, live, target)
    if options == {"Replace", "Force"}:
        return "it is synced with Replace=true and Force=true"
    before, after = (compared.normal or {}, compared.predicted or {}) if compared else ({}, {})
    # Force acts when Kubernetes refuses a change. Only of a StatefulSet do we know which it takes.
    is_refused = immutable.changed(live.kind, before, after) or (
        live.kind != "StatefulSet" and not same(before.get("spec"), after.get("spec"))
    )
    return "it has the sync option Force=true" if "Force" in options and is_refused else ""


def _sync_options(app: Application, live: Resource, target: Resource) -> set[str]:
    options = {name for name in ("Replace", "Force") if "true" in (own_option(name, live), own_option(name, target))}
    return options | ({"Replace"} if app_option("Replace", app) == "true" else set())


def _with_replicas(app: Application, live: Resource, target: Json, compared: Managed | None) -> Json:
    """Give the spec of a StatefulSet after a sync. Its source may leave the replicas to an autoscaler."""
    present, spec = live.manifest.get("spec") or {}, target.get("spec") or {}
    is_ignored = bool(compared and compared.normal) and dig(compared and compared.normal, "spec", "replicas") is None
    if is_ignored and (secret_keys.RESPECT in app.sync_options or "replicas" not in spec):
        return {**present, **spec, "replicas": present.get("replicas")}
    return {
        **present,
        **spec,
        "replicas": spec.get("replicas", dig(compared and compared.predicted, "spec", "replicas")),
    }


def _born(resource: Resource) -> str:
    return str(resource.metadata.get("creationTimestamp", ""))


def _has_new_writer(before: Resource, after: Resource, name: str) -> bool:
    """Whoever changes a field takes it from all who had it."""
    earlier, later = writers(before, name), writers(after, name)
    # With Replace and Force, Argo CD makes it anew, under the name of its program.
    strangers = {
        each for each in later - earlier - {CONTROLLER} if before.uid == after.uid or not each.startswith("argocd")
    }
    return bool(strangers) and not earlier & later
