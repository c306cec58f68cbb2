"""An instance's settings, and the Application that they make."""

from __future__ import annotations

import dataclasses
import re

from .._argocd.api.application import CASCADE_FINALIZER, LEDGER, Application
from .._argocd.api.applications import PLACE
from .._base.errors import InputError
from .._base.options import dns_label, object_name, text
from .._base.task import Json, given
from .._base.yaml_text import load_mapping, merged
from .._lifecycle.plan import PROTECTED
from .._lifecycle.site import IN_CLUSTER
from . import marks

VALUES_FILE, ADDONS_FILE = "values.yaml", "addons.yaml"
LONGEST_RELEASE_NAME = 53
SETTINGS: dict[str, Json] = {
    "chart_repo": {"type": "str"},
    "chart_path": {"type": "str"},
    "chart_revision": {"type": "raw"},
    "destination": {"type": "str"},
    "namespace": {"type": "str"},
    **PLACE,
    "gitea_clone_url": {"type": "str"},
    "depends_on": {"type": "list", "elements": "str"},
    "protected": {"type": "bool"},
}
_REF = "values"
_GUARD = "FailOnSharedResource=true"
# Enough to ride out a webhook that restarts, and little enough that a bad manifest fails within seconds.
_SYNC_POLICY = {
    "automated": {"selfHeal": True},
    "syncOptions": ["CreateNamespace=true"],
    "retry": {"limit": 2, "backoff": {"duration": "3s"}},
}


@dataclasses.dataclass(frozen=True)
class Settings:
    chart_repo: str = ""
    chart_path: str = "."
    # Empty until the create has pinned the chart's commit.
    chart_revision: str = ""
    destination: str = IN_CLUSTER
    namespace: str = "tenants"
    project: str = "default"
    app_namespace: str = ""
    gitea_clone_url: str = ""
    depends_on: list[str] = dataclasses.field(default_factory=list)
    protected: bool = False

    @classmethod
    def of(cls, app: Application) -> Settings:
        chart, destination = chart_source(app.sources), app.site.destination
        values_url = values_source(app.sources).get("repoURL", "")
        return cls(
            chart_repo=without_credentials(chart.get("repoURL", "")),
            chart_path=chart.get("path") or ".",
            chart_revision=chart.get("targetRevision") or "HEAD",
            destination=destination.get("server") or destination.get("name", ""),
            namespace=destination.get("namespace", ""),
            project=app.project,
            app_namespace=app.namespace,
            gitea_clone_url=without_credentials(values_url.rsplit("/", 2)[0]) if "://" in values_url else "",
            depends_on=sorted(
                key.removeprefix(marks.DEPENDS_ON) for key in app.labels if key.startswith(marks.DEPENDS_ON)
            ),
            protected=app.annotations.get(PROTECTED) == "true",
        )

    def as_options(self) -> Json:
        """Results and the ledger have the settings by the names of their options."""
        return {name: getattr(self, name) for name in SETTINGS}

    def moved(self, saved: Application, tenant_source: Json) -> Application:
        """Put a saved Application where these settings say."""
        before, manifest = Settings.of(saved), saved.manifest()
        manifest["metadata"]["namespace"] = self.app_namespace
        manifest["spec"].update(project=self.project, destination=self.target)
        if self.gitea_clone_url != before.gitea_clone_url:
            values_source(Application(manifest).sources)["repoURL"] = tenant_source["repoURL"]
        return Application(manifest)

    def overlaid(self, *layers: Json) -> Settings:
        return dataclasses.replace(
            self, **{name: layer[name] for layer in layers for name in SETTINGS if name in layer}
        )

    @property
    def target(self) -> dict[str, str]:
        return {"server" if "://" in self.destination else "name": self.destination, "namespace": self.namespace}

    def manifest(self, code: str, ledger: str, tenant_source: Json, live: Application | None = None) -> Json:
        """Describe the Application. What someone has added to a live one stays."""
        spec = {"project": self.project, "destination": self.target, "syncPolicy": _SYNC_POLICY}
        new = Application({"metadata": {"name": code, "namespace": self.app_namespace}, "spec": spec})
        manifest = (live or new).manifest()
        metadata, spec = manifest["metadata"], manifest["spec"]
        labels = {key: value for key, value in metadata["labels"].items() if not key.startswith(marks.DEPENDS_ON)}
        metadata["labels"] = {
            **labels,
            marks.INSTANCE: code,
            **{marks.DEPENDS_ON + name: "true" for name in self.depends_on},
        }
        metadata["annotations"].pop(PROTECTED, None)
        metadata["annotations"].update({LEDGER: ledger, **({PROTECTED: "true"} if self.protected else {})})
        if not any(name.startswith(CASCADE_FINALIZER) for name in metadata["finalizers"]):
            metadata["finalizers"].append(CASCADE_FINALIZER)
        if live and not marks.of_application(live):
            spec["syncPolicy"] = {**_SYNC_POLICY, **(spec.get("syncPolicy") or {})}

        manifest["spec"]["sources"] = sources = Application(manifest).sources or [{}]
        manifest["spec"].pop("source", None)
        if not values_source(sources):
            sources.append({**tenant_source, "ref": _REF})
        self._shape_chart(sources[0] if not live else chart_source(sources), code, live)
        return manifest

    def _shape_chart(self, chart: Json, code: str, live: Application | None) -> None:
        before = Settings.of(live) if live else None
        for field, name in (("repoURL", "chart_repo"), ("path", "chart_path"), ("targetRevision", "chart_revision")):
            if not before or getattr(before, name) != getattr(self, name):
                chart[field] = getattr(self, name) or "HEAD"
        helm = chart.setdefault("helm", {})
        helm.setdefault("releaseName", code)
        ours = [f"${_REF}/{name}" for name in (VALUES_FILE, ADDONS_FILE)]
        helm["valueFiles"] = list(dict.fromkeys([*(helm.get("valueFiles") or []), *ours]))


def instance_code(value: object, what: str = "code") -> str:
    return dns_label(text(value, what), what, LONGEST_RELEASE_NAME)


def checked(params: Json) -> Json:
    """Return the settings that were given. A blank one counts as left out."""
    chosen = {name: value for name, value in given(params, *SETTINGS).items() if value != ""}
    if "chart_revision" in chosen:
        text(chosen["chart_revision"], "chart_revision")
    for name in ("namespace", "app_namespace"):
        dns_label(chosen.get(name, "valid"), name)
    object_name(chosen.get("project", "valid"), "project")
    for name in ("chart_repo", "gitea_clone_url", "destination"):
        if without_credentials(chosen.get(name, "")) != chosen.get(name, ""):
            raise InputError(f"{name} holds credentials", advice="Give them to Argo CD with argocd_repository.")
    if "depends_on" in chosen:
        chosen["depends_on"] = sorted({instance_code(name, "depends_on") for name in chosen["depends_on"]})
    return chosen


def guarded(manifest: Json, *, on: bool) -> Json:
    """Have each sync fail before it touches another Application's object, unless someone has set otherwise."""
    copied = Application(manifest).manifest()
    options = (copied["spec"].get("syncPolicy") or {}).get("syncOptions") or []
    if on and not any(each.startswith("FailOnSharedResource=") for each in options):
        copied["spec"]["syncPolicy"] = {**(copied["spec"].get("syncPolicy") or {}), "syncOptions": [*options, _GUARD]}
    elif not on and _GUARD in options:
        options.remove(_GUARD)
    return copied


def value_files(manifest: Json) -> list[str]:
    """List the files of the tenant's repository that the chart reads, in their order."""
    names = chart_source(manifest["spec"]["sources"])["helm"]["valueFiles"]
    return [name.removeprefix(f"${_REF}/") for name in names if name.startswith(f"${_REF}/")]


def inline_values(helm: Json) -> Json:
    return helm.get("valuesObject") or load_mapping(helm.get("values") or "", "helm.values", strict=False)


def with_inline_values(manifest: Json, values: Json) -> Json:
    """Make a manifest that renders the same without the tenant's repository, to try values before a commit."""
    copied = Application(manifest).manifest()
    sources = copied["spec"]["sources"]
    tenant = values_source(sources)
    helm = chart_source(sources)["helm"]
    helm["valueFiles"] = [name for name in helm["valueFiles"] if not name.startswith(f"${_REF}/")]
    helm["valuesObject"] = merged(values, inline_values(helm))
    helm.pop("values", None)
    if not (tenant.get("path") or f"${_REF}/" in str(sources)):
        sources.remove(tenant)
    return copied


def is_url_of(url: str, repository: str) -> bool:
    """The host is not compared: Argo CD may reach Gitea by another address."""
    return bool(re.search(rf"[/:]{re.escape(repository)}(\.git)?/?$", url, re.IGNORECASE))


def pinned(manifest: Json, probe: Application) -> Json:
    """Put the commit that the probe has resolved in the place of the chart's HEAD."""
    manifest["spec"]["sources"][0]["targetRevision"] = next(iter(probe.revisions), "HEAD")
    return manifest


def values_revision(app: Application) -> str | None:
    """Return the commit of the tenant's repository that the Application's status is about."""
    return next((revision for source, revision in zip(app.sources, app.revisions) if source.get("ref") == _REF), None)


def values_branch(app: Application) -> str | None:
    branch = values_source(app.sources).get("targetRevision")
    return None if branch in ("", "HEAD") else branch


def chart_source(sources: list[Json]) -> Json:
    return next((source for source in sources if source.get("ref") != _REF), {})


def values_source(sources: list[Json]) -> Json:
    return next((source for source in sources if source.get("ref") == _REF), {})


def without_credentials(url: str) -> str:
    return re.sub(r"^(https?://)[^/]*@", r"\1", url)
