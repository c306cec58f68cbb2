"""The create gate for a release. Helm's uninstall can end before its objects have, and the next install adopts them."""

from __future__ import annotations

import dataclasses

from ..._base.resources import Resource, named
from ..._base.task import Json
from ..._base.waiting import Diagnosis, Pending, Wait
from ..._decide import finalizers
from ..._decide.gate import delete_in_progress
from ..._k8s import controllers, deployers
from ..._k8s.client import Cluster
from ..._k8s.search import Search, still_there
from ..._model.evidence import YES, no, yes
from ..._model.options import WaitOptions
from ..._model.plan import Action, Hazard, Item, Risk
from ..teardown import passwords
from ..teardown.planning import NAMESPACE


def rivals(release: Json, others: list[Resource]) -> list[Resource]:
    """Pick the HelmReleases that are the same release to Helm."""

    def storage(manifest: Json) -> object:
        found = deployers.identity(manifest)
        is_local = not (config := manifest["spec"].get("kubeConfig"))
        return (
            found["release name"],
            found["storage namespace"],
            is_local or (manifest["metadata"]["namespace"], config),
        )

    return [each for each in others if storage(each.manifest) == storage(release)]


def taking_over(found: list[Resource]) -> list[Item]:
    why = "it has the same release name and storage namespace"
    return [Item(each, Action.TAKE_OVER, no(why)) for each in found if not each.terminating]


def pass_through(cluster: Cluster, release: Json, dying_rivals: list[Resource], waiting: WaitOptions) -> list[Item]:
    """Plan to take over what an earlier release of this name has left, once none of that is being deleted."""
    name, task = release["metadata"]["name"], cluster.task
    found = _earlier_objects(cluster, release)
    dying = dying_rivals + [each for each in found if each.terminating]

    def diagnose() -> Diagnosis:
        held = list(map(controllers.held, dying))
        return Diagnosis(held, advice=finalizers.advice_for([each for each in held if not controllers.deploys(each)]))

    def look() -> bool | Pending:
        dying[:] = still_there(cluster, dying)
        if not dying:
            found[:] = _earlier_objects(cluster, release)
            dying[:] = [each for each in found if each.terminating]
        status = f"waiting for an earlier delete to remove {named(dying)}"
        return not dying or Pending(status, {"objects": -len(dying)}, soon=True)

    if dying and not waiting.awaits_delete:
        raise delete_in_progress(name, "an earlier release has left objects that are being deleted", diagnose())
    if dying and not task.check_mode:
        Wait(task, name, f"delete of {name}", waiting.for_delete, diagnose=diagnose).until(look)
    if not task.check_mode:
        passwords.put_back(cluster, [deployers.identity(release)["target namespace"]])
        # Another task may have put one back since we looked.
        found = _earlier_objects(cluster, release)
    alive = [each for each in found if not each.terminating and each.kind != "CustomResourceDefinition"]
    inherited = Risk(Hazard.EARLIER_DATA, yes("an earlier release has left it"))
    return [Item(each.because("it was there before"), Action.TAKE_OVER, YES, (inherited,)) for each in alive]


def _earlier_objects(cluster: Cluster, release: Json) -> list[Resource]:
    search, stub = Search(cluster), dataclasses.replace(Resource.from_manifest(release), uid="")
    if deployers.is_remote(stub):
        return []
    found = deployers.objects_of(search, stub).objects + deployers.claims_left_by(search, stub)
    search.warn()
    # Few accounts may read Namespaces, and Flux refuses to install into a dying one anyway.
    home = Search(cluster).named(
        Resource(*NAMESPACE, "", deployers.identity(release)["target namespace"], version="v1")
    )
    return [*{each.key: each for each in found + ([home] if home and home.terminating else [])}.values()]
