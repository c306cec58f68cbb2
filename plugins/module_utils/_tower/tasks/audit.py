"""Reports on one instance in full, or on all of them in a few requests."""

from __future__ import annotations

import dataclasses
from concurrent.futures import ThreadPoolExecutor

from ..._argocd.api.application import Application
from ..._argocd.api.handle import AppHandle
from ..._argocd.readiness import unhealthy
from ..._base.errors import LifecycleError
from ..._base.http import segment
from ..._base.resources import listed
from ..._base.task import Json, Task
from ..._base.waiting import Diagnosis
from ..._ledger.record import DELETE, ENDED_WELL
from ..._ledger.store import UNREADABLE
from .. import dependencies, marks, settings
from ..instance import Instance
from ..platform import Platform
from ..settings import Settings


def report(task: Task) -> Json:
    platform = Platform(task)
    if task.params["code"] is not None:
        return {"changed": False, **_in_full(Instance(platform, task.params))}
    instances = survey(platform)
    return {
        "changed": False,
        "instances": instances,
        "needing_attention": [each["code"] for each in instances if each["findings"]],
    }


def survey(platform: Platform) -> list[Json]:
    with ThreadPoolExecutor() as pool:
        listing_repos = pool.submit(_archived_by_code, platform)
        listing_operations = pool.submit(lambda: dict(platform.ledger.headlines()))
        apps = {app.name: app for app in dependencies.listing(platform)}
    archived, operations = listing_repos.result(), listing_operations.result()
    codes = sorted({*apps, *archived, *operations})
    instances = [_in_brief(code, apps.get(code), archived.get(code), operations.get(code, {})) for code in codes]
    for each in instances:
        if not each["settings"] and "unfinished_operation" in each["findings"]:
            # With its Application gone, only the record says where an unfinished delete was.
            record = platform.ledger.legible(each["code"])
            each["settings"] = record.settings if record else {}
    return instances


def _archived_by_code(platform: Platform) -> dict[str, bool]:
    if not platform.gitea.organisation(platform.org):
        raise LifecycleError("not_found", f"Gitea has no organisation {platform.org} that we may see")
    return {
        repo["name"].removeprefix(marks.REPOSITORY_PREFIX): repo["archived"]
        for repo in platform.gitea.pages(f"/orgs/{segment(platform.org)}/repos")
        if marks.of_repository(repo) == platform.ledger.mark and "." not in repo["name"]
    }


def _in_brief(code: str, occupant: Application | None, archived: bool | None, last: Json) -> Json:
    """`archived` is None where there is no repository."""
    app = None if not occupant or occupant.is_stand_in else occupant
    deleted = last.get("kind") == DELETE and last.get("status") in ENDED_WELL
    unfinished = bool(last) and last["status"] not in (*ENDED_WELL, UNREADABLE)
    state = "present" if app else "absent"
    if (app and app.terminating) or (last.get("kind") == DELETE and last["status"] in ("pending", "running")):
        state = "deleting"
    elif not app and last.get("status") == "running":
        state = "creating"
    findings = {
        "terminating": app and app.terminating,
        "unhealthy": app and app.health != "Healthy",
        "out_of_sync": app and app.sync_status != "Synced",
        "unfinished_operation": unfinished,
        "unreadable_record": last.get("status") == UNREADABLE,
        "forced": last.get("status") == "forced",
        "leftovers": last.get("leftovers"),
        "repository_without_application": not app and archived is False and not deleted,
        "application_without_repository": app and archived is not False,
    }
    chosen = dataclasses.asdict(Settings.of(app)) if app else {}
    return {
        "code": code,
        "state": state,
        "health": app and app.health,
        "sync": app and app.sync_status,
        "settings": chosen,
        "repository_state": {None: "absent", True: "archived", False: "present"}[archived],
        "last_operation": {"kind": last["kind"], "status": last["status"]} if last else None,
        "findings": [name for name, applies in findings.items() if applies],
    }


def _in_full(instance: Instance) -> Json:
    app, repo, record, operation = instance.app, instance.repo, instance.record, instance.operation
    last = {**operation.summary(), "leftovers": record.leftovers} if operation.id else {}
    brief = _in_brief(instance.code, instance.occupant, repo["archived"] if repo else None, last)
    diagnosis = _diagnosis(instance)
    branch = (app and settings.values_branch(app)) or (repo and repo["default_branch"])
    return {
        **brief,
        **({"state": "deleting"} if operation.is_unfinished_delete else {}),
        "settings": brief["settings"] or record.settings,
        "uid": app and app.uid,
        "managed": not app or marks.of_application(app) == instance.platform.ledger.mark,
        "repository": str(instance.repository),
        "commit": instance.repository.head(branch) if repo and branch else None,
        "synced_commit": app and settings.values_revision(app),
        "last_operation": operation.summary() if operation.id else None,
        "operations": record.log,
        "lease_held": instance.entry.is_held,
        "blockers": listed(diagnosis.blockers) if diagnosis else [],
        "diagnosis": str(diagnosis or ""),
        "leftovers": listed(record.leftovers),
        "retained": listed(record.retained),
    }


def _diagnosis(instance: Instance) -> Diagnosis | None:
    app = instance.app
    if instance.operation.is_unfinished_delete or (app and app.terminating):
        return instance.diagnose_delete()
    if app and (app.health, app.sync_status) != ("Healthy", "Synced"):
        return dataclasses.replace(unhealthy(AppHandle(instance.platform.argocd, app)), advice="")
    return None
