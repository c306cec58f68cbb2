"""Where an instance's values are, and how its Application reads them."""

from __future__ import annotations

import dataclasses
import posixpath
import re
from collections.abc import Iterable

from ...._base.errors import LifecycleError
from ...._base.files import branch_name, file_path
from ...._base.options import text
from ...._base.task import Json, dig, given
from ...._base.yaml_text import load_mapping, merged
from ...._git import urls
from ...._model.application import Application
from ...._model.record import ValuesPlace
from . import entries
from .entries import Entry

LAYOUT: dict[str, Json] = {
    "values_repo": {"type": "str"},
    "values_branch": {"type": "raw"},
    "values_path": {"type": "str"},
}
# An Application has these only where it differs from Tower's layout.
VALUES_REPO, VALUES_FILE = "gitops.lifecycle/values-repo", "gitops.lifecycle/values-file"
_AFFIX = "(values|tenant|customer|client|instance|app|config|cfg|settings|helm|env|gitops|deploy)s?"
_ENTRY = re.compile(r"(?:\$([\w-]+))?/(.+)")


@dataclasses.dataclass(frozen=True)
class Layout:
    # The address that jobs use. Empty for the tenant's own repository in Gitea.
    repo: str = ""
    # Empty for the repository's default.
    branch: str = ""
    path: str = "values.yaml"
    # Empty where the chart's own source has the values.
    ref: str = "values"
    # Argo CD's own namespace, on which the name in a path depends.
    home: str = dataclasses.field(default="", compare=False)

    @classmethod
    def of(cls, app: Application, home: str = "") -> Layout:
        noted = _ENTRY.fullmatch(app.annotations.get(VALUES_FILE, "").replace("$$", "$"))
        ref, path = (noted[1] or "", posixpath.normpath(noted[2])) if noted else (cls.ref, cls.path)
        return cls(app.annotations.get(VALUES_REPO, ""), "", path, ref, home).with_branch_of(app)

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

    def is_named_after(self, code: str, chart_folder: str = "") -> bool:
        """`acme-eu.yaml` may not be acme's, and a repository or a chart of that name may hold common files."""
        name = re.compile(rf"({_AFFIX}[-_.])?{re.escape(code)}([-_.]{_AFFIX})?(\.(ya?ml|json))?")
        around = [*self.branch.split("/"), urls.identity(self.repo).rpartition("/")[2]]
        is_in_path = any(map(name.fullmatch, self.path.removeprefix(f"{posixpath.normpath(chart_folder)}/").split("/")))
        return not self.repo or is_in_path or (self.path == Layout.path and any(map(name.fullmatch, around)))

    def entry(self, name: str) -> str:
        return f"{'$' * bool(self.ref)}{self.ref}/{name.replace('$', '$$')}"

    def source(self, sources: list[Json]) -> Json:
        if not self.ref:
            return chart_source(sources)
        return next((source for source in sources if source.get("ref") == self.ref), {})

    def revision(self, app: Application) -> str | None:
        """Return the commit of the values that the Application's status is about."""
        own = self.source(app.sources)
        return next((found for source, found in zip(app.sources, app.revisions) if source is own), None)

    def entries(self, app: Application) -> list[Entry]:
        """List those that are in the values' repository."""
        chart = chart_source(app.sources)
        found = [each for each in entries.of(app, chart, self.home) if each.ref == self.ref]
        # Helm reads the chart's own values first, without being told.
        defaults = entries.read("values.yaml", app, chart, self.home)
        is_unlisted = not self.ref and defaults.path == self.path and not any(each.covers(self.path) for each in found)
        return [defaults, *found] if is_unlisted else found

    def files(self, app: Application, paths: Iterable[str] = ()) -> list[str]:
        """List the files that the chart reads from there, in their order. A pattern finds ours, and `paths`."""
        return entries.expanded(self.entries(app), [self.path, self.addons, *paths])

    def own_files(self, app: Application) -> list[str]:
        return [self.path, *([self.addons] if self.addons in self.files(app) else [])]

    def with_inline_values(self, manifest: Json, values: Json) -> Json:
        """Make a manifest that renders the same without the values' repository, to try values before a commit."""
        copied = Application(manifest).manifest()
        sources, ours = copied["spec"]["sources"], {each.text for each in self.entries(Application(manifest))}
        own, helm = self.source(sources), chart_source(sources)["helm"]
        helm["valueFiles"] = [name for name in helm["valueFiles"] if name not in ours]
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


def has_reference(source: Json) -> bool:
    return any(re.match(r"\$(?!ARGOCD_)[\w-]+/", each) for each in dig(source, "helm", "valueFiles") or [])


def chart_source(sources: list[Json]) -> Json:
    def doubt(source: Json) -> tuple[bool, ...]:
        is_helm = source.get("chart") or source.get("helm")
        return not has_reference(source), not is_helm, not source.get("path"), "ref" in source

    return min(sources, key=doubt) if sources else {}


def inline_values(helm: Json) -> Json:
    return helm.get("valuesObject") or load_mapping(helm.get("values") or "", "helm.values", strict=False)
