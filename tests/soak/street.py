"""The neighbours of one part of the soak: their colliding names, and what each may render."""

import contextlib
import secrets

from lab.processes import eventually

from ..driver import ROOT
from ..integration.subjects import CASCADE, NAMESPACE, App, manifest, stateful_set
from .history import CLAIM
from .watcher import INSTANCE_LABEL, PROTECTED, SYNC_OPTIONS

TRACKING = "application.resourceTrackingMethod"
CLAIM_SPEC = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
RANDOM_SECRET = """\
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-password
data:
  password: {{ randAlphaNum 16 | b64enc }}
"""


@contextlib.contextmanager
def tracked_by(lab, method):
    def choose(value):
        lab.kube.patch("ConfigMap", "argocd-cm", "argocd", {"data": {TRACKING: value}})

    before = lab.kube.get("ConfigMap", "argocd-cm", "argocd")["data"].get(TRACKING)
    choose(method)
    try:
        eventually(lambda: lab.argocd.call("GET", "/settings").get("trackingMethod") == method, f"{method} tracking")
        yield
    finally:
        choose(before)


def rendered(code, values):
    """The kind and name of each object that the chart makes of these values."""
    fixed = {"ConfigMap": "-config", "Secret": "-password", CLAIM: "-data", "Deployment": "", "Service": ""}
    extras = {(each["kind"], each["metadata"]["name"]) for each in values.get("extraObjects", [])}
    return frozenset({(kind, code + suffix) for kind, suffix in fixed.items()} | extras)


class Street:
    """Tenants come in threes: `x`, `x-2` with the claim `data-x-2`, and `x-pg`, which is also a StatefulSet of `x`."""

    def __init__(self, lab, codes):
        self._lab, self.prefix = lab, f"soak-{secrets.token_hex(3)}"
        self.codes = [f"{self.prefix}-t{index // 3}{('', '-2', '-pg')[index % 3]}" for index in range(codes)]
        self.parent, self.lodger, self.namespace = (f"{self.prefix}-{name}" for name in ("parent", "lodger", "shared"))
        self.plain = f"{self.prefix}-plain"
        self.chart_repo = f"{lab.gitea_url}/{lab.org}/{self.prefix}-chart.git"

    def build(self):
        """Publish the lab's chart with a generated password, and add objects that belong to nobody."""
        chart = ROOT / "lab/charts/instance"
        files = {str(path.relative_to(chart)): path.read_text() for path in chart.rglob("*") if path.is_file()}
        files["templates/soak-password.yaml"] = RANDOM_SECRET
        self._lab.gitea.create_repo(f"{self._lab.org}/{self.prefix}-chart", files)
        for code in self.codes[::3]:
            self._lab.kube.create(CLAIM, f"data-{code}-backup", NAMESPACE, spec=CLAIM_SPEC)
            self._lab.kube.create("ConfigMap", f"{code}-notes", NAMESPACE)

    def values(self, code, random):
        stem = code.removesuffix("-2").removesuffix("-pg")
        chances = [
            (0.5, manifest("Secret", f"{code}-licence", stringData={"licence": "none"})),
            (0.15, manifest("ConfigMap", f"{code}-guarded", {SYNC_OPTIONS: "Delete=false"})),
            (0.06, self.neighbours_object(code, random)),
        ]
        if code == stem:
            chances += [(0.7, _database(code, code)), (0.2, _database(f"{code}-pg", code))]
        elif code.endswith("-2"):
            chances += [(0.85, manifest(CLAIM, f"data-{code}", spec=CLAIM_SPEC))]
        else:
            chances += [(0.35, _database(code, code))]
        extras = [each for chance, each in chances if random.random() < chance]
        return {"settings": {"stamp": secrets.token_hex(4)}, "extraObjects": extras}

    def neighbours_object(self, code, random):
        neighbour = random.choice([each for each in self.codes if each != code] or [f"{code}-absent"])
        return manifest("ConfigMap", f"{neighbour}-config", data={"SETTINGS": "{}"})

    def parents_spec(self, protected):
        """A Namespace, a child and a grandchild. `protected` names which of the two is, if any."""
        objects = []
        for level in ("grandchild", "child"):
            app = App(self._lab, f"{self.prefix}-{level}")
            metadata = {"namespace": "argocd", "finalizers": [CASCADE]}
            marks = {PROTECTED: "true" if level == protected else "false"}
            objects = [manifest("Application", app.name, marks, metadata, spec=app.spec([app.config(), *objects]))]
        parent = App(self._lab, self.parent)
        return parent.spec([manifest("Namespace", self.namespace), _stamped(parent), *objects])

    def plain_spec(self):
        app = App(self._lab, self.plain)
        return app.spec(
            [_stamped(app), manifest(CLAIM, f"{self.plain}-data", spec=CLAIM_SPEC), _database(self.plain, self.plain)]
        )

    def lodgers_spec(self):
        lodger = App(self._lab, self.lodger)
        return lodger.spec([_stamped(lodger)], destination={"name": "in-cluster", "namespace": self.namespace})


def _stamped(app):
    return app.config(data={"stamp": secrets.token_hex(4)})


def _database(name, code):
    """As in most charts, the selector has the instance's label, which Kubernetes copies to the claims."""
    found = stateful_set(name)
    found["spec"]["selector"]["matchLabels"][INSTANCE_LABEL] = code
    found["spec"]["template"]["metadata"]["labels"][INSTANCE_LABEL] = code
    return found
