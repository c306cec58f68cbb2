"""An instance's settings, and the Application that they make."""

from __future__ import annotations

import dataclasses

from ..._argocd.applications import PLACE
from ..._base.errors import InputError
from ..._base.masking import without_credentials
from ..._base.options import dns_label, object_name, text
from ..._base.task import Json, given
from ..._model.application import CASCADE_FINALIZER, LEDGER, Application
from ..._model.plan import PROTECTED
from ..._model.site import IN_CLUSTER, is_server
from . import marks, own_namespace
from .values.layout import Layout, chart_source

LONGEST_RELEASE_NAME = 53
SETTINGS: dict[str, Json] = {
    "chart_repo": {"type": "str"},
    "chart": {"type": "str"},
    "chart_path": {"type": "str"},
    "chart_revision": {"type": "raw"},
    "destination": {"type": "str"},
    "namespace": {"type": "str"},
    "own_namespace": {"type": "bool"},
    **PLACE,
    "gitea_clone_url": {"type": "str"},
    "depends_on": {"type": "list", "elements": "str"},
    "protected": {"type": "bool"},
}
_OCI = "oci://"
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
    # Its name in a Helm repository.
    chart: str = ""
    chart_path: str = "."
    # Empty until the create has pinned the chart's commit, version or digest.
    chart_revision: str = ""
    destination: str = IN_CLUSTER
    namespace: str = "tenants"
    own_namespace: bool = False
    project: str = "default"
    app_namespace: str = ""
    gitea_clone_url: str = ""
    depends_on: list[str] = dataclasses.field(default_factory=list)
    protected: bool = False

    @classmethod
    def of(cls, app: Application) -> Settings:
        chart, destination = chart_source(app.sources), app.site.destination
        found = Layout.of(app)
        values_url = "" if found.repo else found.source(app.sources).get("repoURL", "")
        return cls(
            chart_repo=without_credentials(chart.get("repoURL", "")),
            chart=chart.get("chart") or "",
            chart_path=chart.get("path") or ".",
            chart_revision=chart.get("targetRevision") or "HEAD",
            destination=destination.get("server") or destination.get("name", ""),
            namespace=destination.get("namespace", ""),
            own_namespace=own_namespace.is_claimed(app),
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
        if self.gitea_clone_url != before.gitea_clone_url and not Layout.of(saved).repo:
            Layout.of(saved).source(Application(manifest).sources)["repoURL"] = tenant_source["repoURL"]
        if (layout := Layout.of(saved)).repo and layout.branch not in ("", tenant_source["targetRevision"]):
            layout.source(Application(manifest).sources)["targetRevision"] = tenant_source["targetRevision"]
        return Application(manifest)

    def overlaid(self, *layers: Json) -> Settings:
        found = self
        for layer in layers:
            # A folder is in git, and an OCI address holds the chart's name.
            names_none = "chart_path" in layer or layer.get("chart_repo", "").startswith(_OCI)
            chosen = {**({"chart": ""} if names_none else {}), **given(layer, *SETTINGS)}
            found = dataclasses.replace(found, **chosen)
        if found.chart and found.chart_repo.startswith(_OCI):
            whole = f"{found.chart_repo.rstrip('/').removesuffix('/' + found.chart)}/{found.chart}"
            found = dataclasses.replace(found, chart_repo=whole, chart="")
        return dataclasses.replace(found, chart_path=".") if found.chart else found

    @property
    def is_packaged(self) -> bool:
        return bool(self.chart) or self.chart_repo.startswith(_OCI)

    @property
    def target(self) -> dict[str, str]:
        return {"server" if is_server(self.destination) else "name": self.destination, "namespace": self.namespace}

    def manifest(self, code: str, ledger: str, live: Application | None = None) -> Json:
        """Describe the Application, but for its values. What someone has added to a live one stays."""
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
            spec["syncPolicy"] = {"automated": _SYNC_POLICY["automated"], **(spec.get("syncPolicy") or {})}

        manifest["spec"]["sources"] = sources = Application(manifest).sources or [{}]
        manifest["spec"].pop("source", None)
        self._shape_chart(chart_source(sources), code, live)
        return manifest

    def _shape_chart(self, chart: Json, code: str, live: Application | None) -> None:
        before = Settings.of(live)._chart_fields() if live else {}
        for field, value in self._chart_fields().items():
            if value != before.get(field):
                chart.pop(field, None)
                chart.update({field: value} if value else {})
        if not live:
            chart["helm"] = {"releaseName": code}

    def _chart_fields(self) -> dict[str, str]:
        revision = self.chart_revision or ("*" if self.is_packaged else "HEAD")
        path = "" if self.chart else self.chart_path
        return {"repoURL": self.chart_repo, "chart": self.chart, "path": path, "targetRevision": revision}


def of_application(app: Application) -> Json:
    """Give settings and layout as results have them."""
    return {**Settings.of(app).as_options(), **Layout.of(app).as_options()}


def instance_code(value: object, what: str = "code") -> str:
    return dns_label(text(value, what), what, LONGEST_RELEASE_NAME)


def checked(params: Json, code: str = "{code}") -> Json:
    """Return the settings that were given. A blank one counts as left out."""
    chosen = {name: value for name, value in given(params, *SETTINGS).items() if value != ""}
    if "chart_revision" in chosen:
        text(chosen["chart_revision"], "chart_revision")
    if "namespace" in chosen:
        chosen["namespace"] = chosen["namespace"].replace("{code}", code)
    for name in ("namespace", "app_namespace"):
        dns_label(chosen.get(name, "valid").replace("{code}", "code"), name)
    if "chart" in chosen and chosen.pop("chart_path", ".") != ".":
        raise InputError("chart is a name in a Helm repository, and chart_path a folder in git", advice="Give one.")
    object_name(chosen.get("project", "valid"), "project")
    for name in ("chart_repo", "gitea_clone_url", "destination"):
        if without_credentials(chosen.get(name, "")) != chosen.get(name, ""):
            raise InputError(f"{name} holds credentials", advice="Give them to Argo CD with argocd_repository.")
    if "depends_on" in chosen:
        chosen["depends_on"] = sorted({instance_code(name, "depends_on") for name in chosen["depends_on"]})
    return chosen


def with_fail_on_shared_resource(manifest: Json, *, on: bool) -> Json:
    """Have each sync fail before it touches another Application's object, unless someone has set otherwise."""
    copied = Application(manifest).manifest()
    options = (copied["spec"].get("syncPolicy") or {}).get("syncOptions") or []
    if on and not any(each.startswith("FailOnSharedResource=") for each in options):
        copied["spec"]["syncPolicy"] = {**(copied["spec"].get("syncPolicy") or {}), "syncOptions": [*options, _GUARD]}
    elif not on and _GUARD in options:
        options.remove(_GUARD)
    return copied


def pinned(manifest: Json, probe: Application) -> Json:
    """Put what the probe has resolved in the place of the chart's newest revision."""
    sources = manifest["spec"]["sources"]
    chart = chart_source(sources)
    chart["targetRevision"] = dict(enumerate(probe.revisions)).get(sources.index(chart), chart["targetRevision"])
    return manifest
