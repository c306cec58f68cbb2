"""A delete that is meant for a dead cluster runs only there."""

from __future__ import annotations

from ..._model.evidence import NO, Cause, Evidence, unknown
from ..._model.plan import Hazard, Risk
from ..._model.site import Site
from .base import Check

CHECK = Check(Hazard.LIVE_CLUSTER, "conflict", "Delete its instances in the ordinary way.")


def risk(site: Site, is_dead: Evidence) -> Risk:
    doubt = f"Nothing shows that this cluster is dead ({site.cluster}: {is_dead.detail})"
    return Risk(Hazard.LIVE_CLUSTER, NO if is_dead.is_yes else unknown(is_dead.cause or Cause.NOT_RECORDED, doubt))
