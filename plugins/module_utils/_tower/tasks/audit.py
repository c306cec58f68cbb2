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
from ..._base.task import Json, Task, given
from ..._base.waiting import Diagnosis
from ..._ledger import codec
from ..._ledger.record import DELETE, ENDED_WELL
from ..._ledger.summary import UNREADABLE
from ..._lifecycle.evidence import known
from ..._lifecycle.phases import Facts, Recorded
from ..._operations import log
from .. import dependencies, marks, settings
from ..instance import Instance
from ..options import InstanceOptions
from ..platform import Platform
from ..settings import Settings


def report(task: Task) -> Json:
    platform = Platform(task)
    if given(task.params, "code"):
        return {"changed": False, **_in_full(Instance(platform, InstanceOptions.of(task.params)))}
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
        apps = {app.name: app for app in dependencies.listing(platform) if not app.is_temporary}
    archived, operations = listing_repos.result(), listing_operations.result()

    def audited(code: str) -> Json:
        app, last = apps.get(code), operations.get(code, {})
        # A headline tells all about an operation that has ended well. Of any other, only the record does.
        if last.get("status") in (None, *ENDED_WELL):
            record, recorded = None, Recorded.NOTHING if last.get("kind") in (None, DELETE) else Recorded.LIVING
        else:
            record = last["record"]
            recorded = record.recorded if record else Recorded.UNREADABLE
        brief = _in_brief(
            code, app, archived.get(code), last, Facts(known(bool(app)), bool(app and app.terminating), recorded)
        )
        return {**brief, "settings": brief["settings"] or (record.settings if record else {})}

    return list(map(audited, sorted({*apps, *archived, *operations})))


def _archived_by_code(platform: Platform) -> dict[str, bool]:
    if not platform.gitea.organisation(platform.org):
        raise LifecycleError("not_found", f"Gitea has no organisation {platform.org} that we may see")
    return {
        repo["name"].removeprefix(marks.REPOSITORY_PREFIX): repo["archived"]
        for repo in platform.gitea.pages(f"/orgs/{segment(platform.org)}/repos")
        if platform.ledger.owns(marks.of_repository(repo)) and "." not in repo["name"]
    }


def _in_brief(code: str, app: Application | None, archived: bool | None, last: Json, facts: Facts) -> Json:
    """`archived` is None where there is no repository."""
    deleted = last.get("kind") == DELETE and last.get("status") in ENDED_WELL
    unfinished = bool(last) and last["status"] not in (*ENDED_WELL, UNREADABLE)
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
    chosen = Settings.of(app).as_options() if app else {}
    return {
        "code": code,
        "state": facts.state,
        "health": app and app.health,
        "sync": app and app.sync_status,
        "settings": chosen,
        "repository_state": {None: "absent", True: "archived", False: "present"}[archived],
        "last_operation": {"kind": last["kind"], "status": last["status"]} if last else None,
        "findings": [name for name, applies in findings.items() if applies],
    }


def _in_full(instance: Instance) -> Json:
    app, repo, record, operation = instance.app, instance.repo, instance.record, instance.operation
    last = {**codec.summary(operation), "leftovers": record.leftovers} if operation.id else {}
    brief = _in_brief(instance.code, app, repo["archived"] if repo else None, last, instance.facts)
    diagnosis = _diagnosis(instance)
    branch = (app and settings.values_branch(app)) or (repo and repo["default_branch"])
    return {
        **brief,
        "settings": brief["settings"] or record.settings,
        "uid": app and app.uid,
        "managed": not app or instance.ledger.owns(marks.of_application(app)),
        "repository": str(instance.repository),
        "commit": instance.repository.head(branch) if repo and branch else None,
        "synced_commit": app and settings.values_revision(app),
        "lease_held": instance.entry.is_held,
        "blockers": listed(diagnosis.blockers) if diagnosis else [],
        "diagnosis": diagnosis.told(instance.task.reader) if diagnosis else "",
        **log.of(record),
    }


def _diagnosis(instance: Instance) -> Diagnosis | None:
    app = instance.app
    if instance.operation.is_unfinished_delete or (app and app.terminating):
        return instance.diagnose_delete()
    if app and (app.health, app.sync_status) != ("Healthy", "Synced"):
        return dataclasses.replace(unhealthy(AppHandle(instance.argocd, app)), advice="")
    return None
