"""Where an instance's values are, and how its Application reads them."""

from __future__ import annotations

import dataclasses
import posixpath
import re

from ...._base.errors import LifecycleError
from ...._base.files import branch_name, file_path
from ...._base.options import text
from ...._base.task import Json, dig, given
from ...._base.yaml_text import load_mapping, merged
from ...._git import urls
from ...._model.application import Application
from ...._model.record import ValuesPlace

LAYOUT: dict[str, Json] = {
    "values_repo": {"type": "str"},
    "values_branch": {"type": "raw"},
    "values_path": {"type": "str"},
}
# An Application has these only where it differs from Tower's layout.
VALUES_REPO, VALUES_FILE = "gitops.lifecycle/values-repo", "gitops.lifecycle/values-file"
_ENTRY = re.compile(r"\$([\w-]+)/+(.+)")


@dataclasses.dataclass(frozen=True)
class Layout:
    # The address that jobs use. Empty for the tenant's own repository in Gitea.
    repo: str = ""
    # Empty for the repository's default.
    branch: str = ""
    path: str = "values.yaml"
    ref: str = "values"

    @classmethod
    def of(cls, app: Application) -> Layout:
        ref, path = split(app.annotations.get(VALUES_FILE, "")) or (cls.ref, cls.path)
        return cls(app.annotations.get(VALUES_REPO, ""), path=path, ref=ref).with_branch_of(app)

    @classmethod
    def at(cls, place: ValuesPlace) -> Layout:
        return cls(place.repo, place.branch, place.files[0])

    def with_branch_of(self, app: Application) -> Layout:
        branch = self.source(app.sources).get("targetRevision", self.branch)
        return dataclasses.replace(self, branch="" if branch == "HEAD" else branch.removeprefix("refs/heads/"))

    def overlaid(self, asked: Json) -> Layout:
        return dataclasses.replace(self, **{name.removeprefix("values_"): value for name, value in asked.items()})

    def as_options(self) -> Json:
        return {"values_repo": self.repo, "values_branch": self.branch, "values_path": self.path}

    def require_as_asked(self, code: str, asked: Json) -> None:
        for name, value in asked.items():
            present = self.as_options()[name]
            is_same = urls.same_repository(present, value) if name == "values_repo" else present in (value, "")
            if not is_same:
                what = f"{code} has its values elsewhere: its {name} is {present or 'its own in Gitea'}, not {value}"
                advice = f"Leave {name} out. To move them, point the Application at the new place and adopt it again."
                raise LifecycleError("conflict", what, advice=advice)

    @property
    def addons(self) -> str:
        """Beside `acme.yaml`, a plain `addons.yaml` would be that of every tenant in the folder."""
        folder, name = posixpath.split(self.path)
        is_alone = name == "values.yaml" or not self.repo
        return posixpath.join(folder, "addons.yaml" if is_alone else f"{posixpath.splitext(name)[0]}.addons.yaml")

    @property
    def annotations(self) -> dict[str, str]:
        entry = self.entry(self.path)
        marks = {VALUES_REPO: self.repo, VALUES_FILE: "" if entry == Layout().entry(Layout.path) else entry}
        return {name: value for name, value in marks.items() if value}

    def entry(self, name: str) -> str:
        return f"${self.ref}/{name}"

    def source(self, sources: list[Json]) -> Json:
        return next((source for source in sources if source.get("ref") == self.ref), {})

    def revision(self, app: Application) -> str | None:
        """Return the commit of the values that the Application's status is about."""
        return next((found for source, found in zip(app.sources, app.revisions) if source.get("ref") == self.ref), None)

    def files(self, app: Application) -> list[str]:
        """List the files that the chart reads from the values' repository, in their order."""
        return [path for ref, path in referenced(chart_source(app.sources)) if ref == self.ref]

    def own_files(self, app: Application) -> list[str]:
        return [self.path, *([self.addons] if self.addons in self.files(app) else [])]

    def with_inline_values(self, manifest: Json, values: Json) -> Json:
        """Make a manifest that renders the same without the values' repository, to try values before a commit."""
        copied = Application(manifest).manifest()
        sources = copied["spec"]["sources"]
        own, helm = self.source(sources), chart_source(sources)["helm"]
        helm["valueFiles"] = [name for name in helm["valueFiles"] if not name.startswith(self.entry(""))]
        helm["valuesObject"] = merged(values, inline_values(helm))
        helm.pop("values", None)
        if not (own.get("path") or self.entry("") in str(sources)):
            sources.remove(own)
        return copied


def asked(params: Json, code: str) -> Json:
    """Return the options that were given, checked. A blank one counts as left out."""
    checks = {"values_repo": urls.checked, "values_branch": branch_name, "values_path": file_path}
    found = {name: text(value, name).strip().replace("{code}", code) for name, value in given(params, *LAYOUT).items()}
    return {name: checks[name](value, name) for name, value in found.items() if value}


def split(entry: str) -> tuple[str, str] | None:
    """Read `$ref/path`."""
    return (match[1], posixpath.normpath(match[2])) if (match := _ENTRY.fullmatch(entry)) else None


def referenced(source: Json) -> list[tuple[str, str]]:
    return [found for entry in dig(source, "helm", "valueFiles") or [] if (found := split(entry))]


def chart_source(sources: list[Json]) -> Json:
    def doubt(source: Json) -> tuple[bool, ...]:
        is_helm = source.get("chart") or source.get("helm")
        return not referenced(source), not is_helm, not source.get("path"), "ref" in source

    return min(sources, key=doubt) if sources else {}


def inline_values(helm: Json) -> Json:
    return helm.get("valuesObject") or load_mapping(helm.get("values") or "", "helm.values", strict=False)
