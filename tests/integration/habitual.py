"""An instance or a plain Application of the chart with all habits, and what Kubernetes has of its data."""

import itertools

import pytest

from ..driver import fails, ok
from ..habits import habits, judge
from ..habits.operator import be_the_operator
from .subjects import CASCADE, NAMESPACE, Subject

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
