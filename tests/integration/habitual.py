"""An instance or a plain Application of the chart with all habits, and what Kubernetes has of its data."""

import base64
import itertools
import json

import pytest

from ..driver import fails, ok
from ..habits import habits, judge
from ..habits.operator import be_the_operator
from .situations import claim_manifest, publish_chart
from .subjects import CASCADE, NAMESPACE, Subject, manifest

in_kubernetes_only = pytest.mark.usefixtures("in_kubernetes")


def kinds():
    return ["instance", "plain"]


class Habitual(Subject):
    """Each call changes some of the values that were deployed last, and the colour."""

    def __init__(self, lab, name, kind, namespace=NAMESPACE, automated=True, prune=False):
        super().__init__(lab, name)
        self.module = {"instance": "tower_instance", "plain": "argocd_application"}[kind]
        self.identity = {"code" if kind == "instance" else "name": name, "wait_timeout": 240}
        self.namespace, self.values, self.chart = namespace, {}, habits.publish(lab)
        self.spec = {"syncPolicy": {"automated": {"prune": prune}} if automated else {}}
        self._colours = map("colour-{}".format, itertools.count())

    def params(self, change):
        values = habits.nested({**self.values, **change, "colour": next(self._colours)})
        if self.module == "tower_instance":
            return {**self.identity, "chart_repo": self.chart, "namespace": self.namespace, "values": values}
        source = {"repoURL": self.chart, "path": ".", "helm": {"valuesObject": values}}
        spec = {"source": source, "destination": {"name": "in-cluster", "namespace": self.namespace}, **self.spec}
        return {**self.identity, "spec": spec, "finalizers": [CASCADE]}

    def deploy(self, change, **params):
        result = ok(self.module, **self.params(change), **params)
        self.values.update(change)
        return result

    def refused(self, change, **params):
        return fails("protected", self.module, **self.params(change), **params)

    def absent(self, **params):
        return {**self.identity, "state": "absent", **params}

    def seen(self):
        return judge.look(self.kube, self.namespace, self.name)

    def be_the_operator(self):
        be_the_operator(self.kube, self.namespace, self.name)
        self.refresh()


class OwnChart(Habitual):
    """Its chart has a volume, and a Secret whose keys are these Helm expressions. They may share `$random`."""

    def __init__(self, lab, name, keys, annotations=None, kind="instance", files=None, volume=None):
        super().__init__(lab, name, kind)
        self._annotations = annotations or {}
        config = manifest("ConfigMap", "{{ .Release.Name }}-config", data={"colour": "{{ .Values.colour }}"})
        others = [config, volume or claim_manifest("{{ .Release.Name }}-files")]
        self.chart = publish_chart(self, [self._secret(keys), *map(json.dumps, others)], files)

    def keys(self):
        return {key.removeprefix("auth/"): text for key, text in self.seen().keys.items()}

    def publish_branch(self, branch, keys):
        gitea, path = self.lab.gitea, f"/repos/{self.lab.org}/{self.name}-chart/contents/templates/0.yaml"
        content = base64.b64encode(self._secret(keys).encode()).decode()
        gitea.call("PUT", path, {"sha": gitea.call("GET", path)["sha"], "new_branch": branch, "content": content})

    def _secret(self, keys):
        metadata = json.dumps({"name": "{{ .Release.Name }}-auth", "annotations": self._annotations})
        lines = ["{{ $random := randAlphaNum 16 }}", "apiVersion: v1", "kind: Secret", f"metadata: {metadata}", "data:"]
        return "\n".join(lines + [f"  {key}: {{{{ {text} | b64enc | quote }}}}" for key, text in keys.items()])
