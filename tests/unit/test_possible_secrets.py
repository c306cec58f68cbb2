"""Which of a file's texts a preview disguises until a rendering shows that they are no secrets."""

import json

from ansible_collections.gitops.lifecycle.plugins.module_utils._kinds.commit.secrets import possible_in, read_by_charts


def test_of_an_application_those_are_its_helm_values_and_no_names():
    helm = {
        "valueFiles": ["values-prod.yaml"],
        "fileParameters": [{"name": "tls.bundle", "path": "files/ca-1.pem"}],
        "parameters": [{"name": "db.login", "value": "first-1"}],
        "valuesObject": {"login": "second-2"},
        "values": "login: third-3",
    }
    content = json.dumps({"apiVersion": "argoproj.io/v1alpha1", "spec": {"source": {"helm": helm}}})
    assert possible_in("app.yaml", content, is_in_chart=False) == {"first-1", "second-2", "third-3", helm["values"]}


def test_another_tool_may_keep_them_under_any_name():
    content = json.dumps({"apiVersion": "example.org/v1", "spec": {"helm": {"set": {"db.login": "first-1"}}}})
    assert possible_in("release.yaml", content, is_in_chart=False) == {"first-1"}


def test_a_kustomization_names_the_values_files_of_its_charts():
    charts = [{"valuesFile": "redis.yaml", "additionalValuesFiles": ["../common.yaml"]}, {"name": "other"}]
    assert read_by_charts("apps/a/kustomization.yaml", json.dumps({"helmCharts": charts})) == {
        "apps/a/redis.yaml",
        "apps/common.yaml",
    }
