"""Tries planned values on Argo CD before they are committed."""

from __future__ import annotations

import contextlib
import dataclasses
import json
from collections.abc import Iterator

from ...._argocd import applications, schema
from ...._argocd.preview import previewing
from ...._base import clear_secrets
from ...._base.errors import InputError, LifecycleError
from ...._base.files import Edit
from ...._base.masked_data import secret_values
from ...._base.masking import disguised, texts, words_in
from ...._base.task import Json
from ...._base.yaml_text import dump
from ...._git import urls
from ...._model.application import Application
from . import shadowing
from .files import ValuesFiles
from .layout import chart_source
from .store import ValuesStore

# A rehearsal has the values inline, and Kubernetes takes no request of over 3 MiB.
MOST_BYTES = 3_000_000


def rehearse(store: ValuesStore, manifest: Json, files: ValuesFiles, method: str) -> None:
    """Have Argo CD validate the Application with the planned values, so that bad ones fail before any write."""
    instance, layout, new = store.instance, store.layout, Application(manifest)
    if instance.options.application:
        schema.check(instance.argocd, "Application", new.spec)
    _require_readable(store, new, files)
    values = files.as_helm_sees(new)
    secrets = secret_values(values) | clear_secrets.values(values)
    instance.task.secrets |= secrets | secret_values([files.readable(edit.path) for edit in files.edits])
    if (size := len(json.dumps(values, separators=(",", ":")))) > MOST_BYTES:
        raise InputError(f"the values of {instance.code} take {size:,} bytes as JSON, and the limit is {MOST_BYTES:,}")
    shadowing.refuse(manifest, files)
    for each in files.differences(instance.code):
        store.warn_of_secrets(each.subject.removesuffix(f" of {instance.code}"), each.after or {}, each.before)

    def validate(tried: Json) -> None:
        applications.rehearse(instance.argocd, layout.with_inline_values(manifest, tried), validate=True, method=method)

    try:
        # Argo CD's server may log the request, so secrets go along only if the chart does not render without them.
        validate(disguised(values, secrets))
    except LifecycleError as error:
        if not secrets or error.reason != "invalid_input":
            raise
        validate(values)


@contextlib.contextmanager
def at_candidate(store: ValuesStore, new: Application, files: ValuesFiles, subject: str) -> Iterator[Json | None]:
    """Give a spec that reads the planned values from git."""
    edits = _without_new_secrets(store, new, files) if store.instance.task.previews else files.edits
    with store.candidate(files, edits, subject) if edits else contextlib.nullcontext() as commit:
        yield at_commit(store, new, commit)


def at_commit(store: ValuesStore, new: Application, commit: str | None) -> Json | None:
    """Argo CD reads one repository at one revision only, so a chart beside the values goes along."""
    spec, url = new.manifest()["spec"], urls.normal(store.layout.source(new.sources)["repoURL"])
    for source in [each for each in spec["sources"] if urls.normal(each["repoURL"]) == url]:
        source["targetRevision"] = commit
    return dict(spec) if commit else None


@contextlib.contextmanager
def inline(store: ValuesStore, new: Application, files: ValuesFiles) -> Iterator[Json]:
    """Give a spec that has the planned values in itself, for where git cannot have them yet."""
    instance, task = store.instance, store.instance.task
    if task.previews and instance.app and clear_secrets.values(files.as_helm_sees(new)):
        task.warn(f"What {new.name} makes of its secret values may show as changed, though they are not.")
    yield _with_values(store, new, files, is_run=not (task.previews or instance.options.preflight))


def _without_new_secrets(store: ValuesStore, new: Application, files: ValuesFiles) -> list[Edit]:
    """A mere preview puts no secret into git. Give no edits if it cannot be sure of that."""
    found, fresh = [], set[str]()
    for edit in files.edits:
        before, after = files.readable(edit.path), files.meaning(edit.path)
        passwords = clear_secrets.values(after, before)
        shown = disguised(after, passwords)
        if (passwords | (secret_values(after) - set(texts(before)))) & set(texts(shown)):
            return []
        fresh |= set(texts(after)) - set(texts(before)) - passwords
        found.append(dataclasses.replace(edit, content=dump(shown).encode()))
    return [] if fresh and _may_fill_a_secret(store, new, files, fresh) else found


def _may_fill_a_secret(store: ValuesStore, new: Application, files: ValuesFiles, fresh: set[str]) -> bool:
    """A value's name does not always tell. One that the chart shows anywhere but in a Secret's data is no secret."""
    with previewing(store.instance.argocd, new) as preview:
        manifests = preview.manifests(_with_values(store, new, files, is_run=False))
    return any(each["kind"] == "Secret" for each in manifests) and not fresh <= words_in(manifests)


def _with_values(store: ValuesStore, new: Application, files: ValuesFiles, *, is_run: bool) -> Json:
    """Only a run, which is about to commit them, shows its passwords to a temporary Application."""
    values = files.as_helm_sees(new)
    hidden = set() if is_run else clear_secrets.values(values)
    return dict(store.layout.with_inline_values(new.raw, disguised(values, hidden))["spec"])


def _require_readable(store: ValuesStore, new: Application, files: ValuesFiles) -> None:
    """Check what the rehearsal cannot show, since it has the values inline."""
    layout, chart = store.layout, chart_source(new.sources)
    named = [each.path for each in layout.entries(new) if not each.is_pattern]
    for name in [] if chart["helm"].get("ignoreMissingValueFiles") else named:
        if not files.will_have(name):
            raise InputError(f"{new.name} is to read {name}, which is not on the branch {store.branch} of {store}")
    values = layout.source(new.sources)
    if urls.normal(chart["repoURL"]) == urls.normal(values["repoURL"]):
        revisions = {source.get("targetRevision") or "HEAD" for source in (chart, values)}
        if not revisions <= {store.branch, f"refs/heads/{store.branch}", "HEAD"}:
            what = f"chart and values of {new.name} are in one repository, which Argo CD reads at one revision only"
            raise InputError(what, advice=f"Leave chart_revision out, or make it {store.branch}.")
