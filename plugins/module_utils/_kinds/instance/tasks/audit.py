"""Reports on one instance in full, or on all of them in a few requests."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import re
from concurrent.futures import ThreadPoolExecutor

from ...._argocd import applications, troubles
from ...._argocd.handle import AppHandle
from ...._argocd.troubles import unhealthy
from ...._base.clock import parse_time
from ...._base.errors import LifecycleError
from ...._base.http import segment
from ...._base.masked_data import secret_values
from ...._base.options import duration, typed
from ...._base.resources import listed
from ...._base.task import Json, Task, given
from ...._base.waiting import Diagnosis
from ...._decide.phases import Facts
from ...._ledger import codec, log
from ...._ledger.summary import UNREADABLE
from ...._model.application import Application
from ...._model.evidence import known
from ...._model.record import DELETE, ENDED_WELL, HISTORY_LENGTH, Recorded
from .. import adoption, dependencies, grace, marks, settings
from ..instance import Instance
from ..neighbours import Neighbours
from ..options import InstanceOptions
from ..platform import Platform
from ..values import layout, stores
from ..values.layout import Layout
from ..values.store import ValuesStore


@dataclasses.dataclass(frozen=True)
class Options:
    include_unmanaged: bool
    diagnose: bool
    log_lines: int
    since: object = None


def report(task: Task) -> Json:
    platform = Platform(task)
    if given(task.params, "code"):
        # Like a delete, a report is about the tenant that there is or was.
        return {
            "changed": False,
            **_in_full(Instance(platform, InstanceOptions.of({**task.params, "state": "absent"}))),
        }
    instances, asked = survey(platform), typed(Options, task.params)
    is_timed = asked.since is not None or any(each["due_at"] for each in instances)
    now = platform.ledger.read("rehearsal.invalid").now() if is_timed else 0
    return {
        "changed": False,
        "instances": instances,
        "needing_attention": [each["code"] for each in instances if each["findings"]],
        "due": [each["code"] for each in instances if grace.is_over(each["due_at"], now)],
        **({"unmanaged": _unmanaged(platform)} if asked.include_unmanaged else {}),
        **({"operations": _operations(platform, _moment(asked.since, now))} if asked.since is not None else {}),
    }


def _moment(since: object, now: float) -> float:
    """A time without a zone is in UTC, as the ledger's are."""
    with contextlib.suppress(ValueError):
        found = datetime.datetime.fromisoformat(re.sub("Z$", "+00:00", str(since).strip()))
        return found.replace(tzinfo=found.tzinfo or datetime.timezone.utc).timestamp()
    return now - duration(since, "since, unless it is a date or a time,")


def _operations(platform: Platform, since: float) -> list[Json]:
    records, found = platform.ledger.all_records(), list[Json]()
    for code, record in records.items():
        listed = log.of(record)["operations"] if record else []
        recent = [each for each in listed if not each["ended_at"] or parse_time(each["ended_at"]) >= since]
        found += [{"code": code, **each} for each in recent]
        if not record or len(recent) > HISTORY_LENGTH:
            why = f"it keeps only the last {HISTORY_LENGTH}" if record else "it cannot be read"
            platform.task.warn(f"Operations may be missing from the record of {code}, since {why}.")
    return sorted(found, key=lambda each: (each["started_at"], each["code"]))


def _unmanaged(platform: Platform) -> list[Json]:
    neighbours = Neighbours(platform)
    found = applications.listing(platform.argocd)
    others = [app for app in found if not (app.is_temporary or platform.ledger.owns(marks.of_application(app)))]
    return [adoption.verdict(platform, app, layout.asked(platform.task.params, app.name), neighbours) for app in others]


def survey(platform: Platform) -> list[Json]:
    with ThreadPoolExecutor() as pool:
        listing_repos = pool.submit(_repository_states, platform)
        listing_operations = pool.submit(lambda: dict(platform.ledger.headlines()))
        apps = {app.name: app for app in dependencies.listing(platform) if not app.is_temporary}
    repositories, operations = listing_repos.result(), listing_operations.result()

    def audited(code: str) -> Json:
        app, last = apps.get(code), operations.get(code, {})
        # A headline tells all about an operation that has ended well. Of any other, only the record does.
        if last.get("status") in (None, *ENDED_WELL):
            record, recorded = None, Recorded.NOTHING if last.get("kind") in (None, DELETE) else Recorded.LIVING
        else:
            record = last["record"]
            recorded = record.recorded if record else Recorded.UNREADABLE
        brief = _in_brief(
            code,
            app,
            last.get("values") or repositories.get(code, "absent"),
            last,
            Facts(known(bool(app)), bool(app and app.terminating), recorded),
        )
        return {**brief, "settings": brief["settings"] or (record.settings if record else {})}

    return list(map(audited, sorted({*apps, *repositories, *operations})))


def _repository_states(platform: Platform) -> dict[str, str]:
    if not platform.has_gitea:
        return {}
    if not platform.gitea.organisation(platform.org):
        raise LifecycleError("not_found", f"Gitea has no organisation {platform.org} that we may see")
    return {
        repo["name"].removeprefix(marks.REPOSITORY_PREFIX): "archived" if repo["archived"] else "present"
        for repo in platform.gitea.pages(f"/orgs/{segment(platform.org)}/repos")
        if platform.ledger.owns(marks.of_repository(repo)) and "." not in repo["name"]
    }


def _in_brief(code: str, app: Application | None, repository: str, last: Json, facts: Facts) -> Json:
    deleted = last.get("kind") == DELETE and last.get("status") in ENDED_WELL
    unfinished = bool(last) and last["status"] not in (*ENDED_WELL, UNREADABLE)
    is_suspended = bool(app and app.is_suspended and facts.state == "present")
    findings = {
        "terminating": app and app.terminating,
        "unhealthy": app and not is_suspended and app.health != "Healthy",
        "out_of_sync": app and not is_suspended and app.sync_status != "Synced",
        "unfinished_operation": unfinished,
        "unreadable_record": last.get("status") == UNREADABLE,
        "forced": last.get("status") == "forced",
        "leftovers": last.get("leftovers"),
        "repository_without_application": not app and repository == "present" and not deleted,
        "application_without_repository": app and repository != "present",
    }
    chosen = settings.of_application(app) if app else {}
    return {
        "code": code,
        "state": "suspended" if is_suspended else facts.state,
        "suspended": is_suspended,
        "due_at": last.get("due_at"),
        "health": app and app.health,
        "sync": app and app.sync_status,
        "settings": chosen,
        "repository_state": repository,
        "last_operation": {"kind": last["kind"], "status": last["status"]} if last else None,
        "findings": [name for name, applies in findings.items() if applies],
    }


def _in_full(instance: Instance) -> Json:
    app, record, operation, store = (
        instance.app,
        instance.record,
        instance.operation,
        stores.at(instance, instance.layout),
    )
    last = {**codec.summary(operation), "leftovers": record.leftovers, "due_at": record.due_at} if operation.id else {}
    brief = _in_brief(instance.code, app, store.state, last, instance.facts)
    diagnosis, asked = _diagnosis(instance), typed(Options, instance.task.params)
    if asked.diagnose and app and app.health != "Healthy":
        # A log may quote them.
        with contextlib.suppress(LifecycleError):
            instance.task.secrets |= secret_values(store.files().as_helm_sees(app))
    return {
        **brief,
        "settings": brief["settings"]
        or {**record.settings, **(store.layout.as_options() if store.layout.repo else {})},
        "uid": app and app.uid,
        "managed": not app or instance.ledger.owns(marks.of_application(app)),
        "repository": str(store),
        "commit": _head(store),
        "synced_commit": app and Layout.of(app).revision(app),
        "lease_held": instance.entry.is_held,
        "blockers": listed(diagnosis.blockers) if diagnosis else [],
        "diagnosis": diagnosis.told(instance.task.reader) if diagnosis else "",
        **log.of(record),
        **troubles.report(instance.argocd, app, diagnose=asked.diagnose, log_lines=asked.log_lines),
    }


def _head(store: ValuesStore) -> str | None:
    """Someone who only looks may have no credentials for git."""
    try:
        return store.head() if store.state != "absent" else None
    except LifecycleError as error:
        if not store.layout.repo:
            raise
        store.instance.task.warn(f"The commit of the values is not known: {error}")
        return None


def _diagnosis(instance: Instance) -> Diagnosis | None:
    app = instance.app
    if instance.operation.is_unfinished_delete or (app and app.terminating):
        return instance.diagnose_delete()
    if app and not app.is_suspended and (app.health, app.sync_status) != ("Healthy", "Synced"):
        return dataclasses.replace(unhealthy(AppHandle(instance.argocd, app)), advice="")
    return None
