"""Tells which Applications and sets follow a branch, and whether a commit can change what they render."""

from __future__ import annotations

import copy
import functools
import posixpath
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from ..._argocd.client import ArgoCD
from ..._base import clear_secrets
from ..._base.task import Json, dig
from ..._git import history, urls
from ..._git.remote import LINK, Remote
from ..._model.application import Application, sources_of
from ..instance.values import entries
from . import secrets
from .files import is_within

# Only these can name something outside a source's folder.
_POINTING = re.compile(r"(^|/)([Kk]ustomization(\.ya?ml)?|(Chart|requirements)\.yaml|\.argocd-source.*\.yaml)$")
_OUTSIDE = re.compile(r"""(?:file://|[\s"'\[,=])((?:[\w.-]+/)*\.\.(?:/[^\s"',\]}]*)?|/[^\s"',\]}]+)""")


class Reach:
    """`commit` has the files that the branch is going to have, and `head` those that it has."""

    def __init__(self, argocd: ArgoCD, remote: Remote, branch: str, head: str, commit: str) -> None:
        self._argocd, self._remote, self._branch, self.head, self.commit = argocd, remote, branch, head, commit
        self._changes, self._files = history.changes(remote, head, commit), history.files(remote, commit)
        before, after = ({*remote.tree(each)} - {*history.files(remote, each)} for each in (head, commit))
        self._changed_folders = before ^ after
        self._pointing = [path for path, entry in self._files.items() if entry[0] == LINK or _POINTING.search(path)]
        self._targets = functools.cache(self._read_targets)

    @property
    def removes_files(self) -> bool:
        return not all(self._changes.values())

    def follows(self, url: str, revision: str | None) -> bool:
        return follows(self._remote, self._branch, url, revision)

    def sources(self, spec: Json) -> list[Json]:
        dry = dig(spec, "sourceHydrator", "drySource")
        listed = [*sources_of(spec), *([dry] if dry else [])]
        return [each for each in listed if self.follows(each.get("repoURL", ""), each.get("targetRevision"))]

    def generators(self, data: Any) -> Iterator[Json]:
        """Yield those that read the branch, at any depth. One whose address is a template may."""
        for name, value in (
            data.items() if isinstance(data, dict) else enumerate(data if isinstance(data, list) else [])
        ):
            if name == "git" and isinstance(value, dict):
                url, revision = value.get("repoURL", ""), value.get("revision", "")
                yield from [value] if "{{" in url + revision or self.follows(url, revision) else []
            elif name not in ("template", "elements"):
                yield from self.generators(value)

    def at_commit(self, spec: Json, commit: str = "") -> Json:
        """For the spec of an Application or of a set."""
        found, commit = copy.deepcopy(spec), commit or self.commit
        for source in self.sources(found):
            source["targetRevision"] = commit
        for each in self.generators(found.get("generators")):
            each["revision"] = (
                commit if self.follows(each.get("repoURL", ""), each.get("revision")) else each["revision"]
            )
        return found

    def touches_set(self, spec: Json) -> bool:
        """A pattern finds only what lies below its fixed beginning. One for folders does not look into them."""
        for generator in self.generators(spec.get("generators")):
            for kind, changed in (("directories", self._changed_folders), ("files", self._changes)):
                patterns = (each.get("path", "").lstrip("./") for each in generator.get(kind) or [])
                beginnings = tuple(re.split(r"[*?\[{]", each)[0] for each in patterns)
                if any(path.lstrip("./").startswith(beginnings) for path in changed):
                    return True
        return False

    def touches(self, app: Application) -> bool:
        """Unless this is sure to be false, it is true."""
        return self._touches(app, {*(app.status.get("sourceTypes") or [app.status.get("sourceType") or "unknown"])})

    def touches_new(self, app: Application) -> bool:
        """No status tells its type yet, and a plugin may claim any folder."""
        return self._touches(app, {"Plugin" if self._argocd.plugins else "Kustomize"})

    def _touches(self, app: Application, types: set[str]) -> bool:
        is_unbounded = "Kustomize" in types and dig(self._argocd.settings, "kustomizeOptions", "BuildOptions")
        if is_unbounded or types - {"Directory", "Helm", "Kustomize", ""} or app.spec.get("sourceHydrator"):
            return bool(self.sources(app.spec) and self._changes)
        return self.changes_files_of(app)

    def changes_files_of(self, app: Application) -> bool:
        """Go by the paths of its sources and values files, and by what those refer to."""
        own = self.sources(app.spec)
        for entry in self._values_files(app):
            if any(map(entry.covers, self._changes)) or self._may_read_changes(entry.path):
                return True
        folders = [each.get("path") for each in own if each.get("path") or not each.get("ref")]
        parts = [(each, one) for each in own for one in dig(each, "kustomize", "components") or []]
        folders += [posixpath.join(each.get("path", ""), one) for each, one in parts]
        return any(self._may_read_changes(posixpath.normpath(each or ".")) for each in folders)

    def may_renew_secrets(self, app: Application) -> bool:
        """Whether it reads the branch, and may have a chart or a plugin. An outage takes that out of its status."""
        own = self.sources(app.spec)
        charts = (posixpath.normpath(posixpath.join(each.get("path", ""), "Chart.yaml")) for each in own)
        is_told = any(each.get("helm") or each.get("plugin") for each in own)
        return bool(
            own and (is_told or self._argocd.plugins or self._files.keys() & charts or not self.has_all_sources(app))
        )

    def has_all_sources(self, app: Application) -> bool:
        return self.sources(app.spec) == app.sources

    def secret_values(self, apps: list[Application]) -> set[str]:
        """Collect the secrets of their values files on this branch, before the commit and after it."""
        named = [entry for app in apps for entry in self._values_files(app)]
        folders = [each.get("path") or "." for app in apps for each in self.sources(app.spec)]
        places = {place for each in folders for place in self._places(posixpath.normpath(each))}
        blobs = {
            files[path][1]
            for files in (history.files(self._remote, self.head), self._files)
            for path in files.keys() & {*self._unnamed_values_files(files, places), *entries.expanded(named, files)}
        }
        return {each for sha in blobs for each in clear_secrets.values(secrets.meaning(self._remote.text(sha)))}

    def _unnamed_values_files(self, files: dict[str, tuple[str, str]], places: set[str]) -> Iterator[str]:
        """Yield those of each chart and subchart in these places, and those of Kustomize's charts."""
        for path in [
            path for path in files if _POINTING.search(path) and any(is_within(path, each) for each in places)
        ]:
            if secrets.KUSTOMIZATION.search(path):
                yield from {path, *secrets.read_by_charts(path, self._remote.text(files[path][1]))}
            else:
                yield posixpath.join(posixpath.dirname(path), "values.yaml")

    def _values_files(self, app: Application) -> Iterator[entries.Entry]:
        """Yield those that are on this branch."""
        own, home = self.sources(app.spec), self._argocd.tracking.home
        refs = {each.get("ref") for each in own} - {None}
        for source in app.sources:
            texts = [*(dig(source, "helm", "valueFiles") or [])]
            texts += [each.get("path", "") for each in dig(source, "helm", "fileParameters") or []]
            found = [entries.read(each, app, source, home) for each in texts]
            yield from (each for each in found if each.ref in refs or (each.ref == "" and source in own))

    def _may_read_changes(self, start: str) -> bool:
        return any(
            place in self._with_jsonnet or any(is_within(path, place) for path in self._changes)
            for place in self._places(start)
        )

    def _places(self, start: str) -> Iterator[str]:
        """Yield it, and all that it refers to."""
        places = [start]
        for place in places:
            yield place
            pointing = (path for path in self._pointing if is_within(path, place) or is_within(place, path))
            places += {each for path in pointing for each in self._targets(path)} - {*places}

    @functools.cached_property
    def _with_jsonnet(self) -> set[str]:
        """That can import any file."""
        paths = [PurePosixPath(path) for path in self._files if path.endswith(".jsonnet")]
        return {str(folder) for path in paths for folder in path.parents}

    def _read_targets(self, path: str) -> list[str]:
        mode, sha = self._files[path]
        content = self._remote.text(sha)
        named = [content] if mode == LINK else _OUTSIDE.findall(content)
        return [posixpath.normpath(posixpath.join(posixpath.dirname(path), each)).lstrip("/") for each in named]


def follows(remote: Remote, branch: str, url: str, revision: str | None) -> bool:
    if not urls.same_repository(url, remote.url):
        return False
    is_default = revision in (None, "", "HEAD") and branch == remote.default_branch
    return is_default or revision in (branch, f"refs/heads/{branch}")
