"""Secrets that the task was never given, but that the servers know and quote."""

import json

from lab.processes import eventually

from ..driver import fails, ok

PASSWORD = "only-the-server-knows"
# Helm refuses the second, and Argo CD then quotes the whole command line.
PARAMETERS = [{"name": "dbPassword", "value": PASSWORD}, {"name": "broken[", "value": "1"}]


def break_the_rendering(subject, spec):
    subject.kube.patch("Application", subject.name, "argocd", {"spec": spec})

    def is_quoted():
        (listed,) = subject.lab.argocd.call("GET", "/applications", name=subject.name)["items"]
        return PASSWORD in str(listed["status"].get("conditions"))

    eventually(is_quoted, "Argo CD to quote the password")


def assert_masked(*results):
    for text in map(json.dumps, results):
        assert "dbPassword=********" in text
        assert PASSWORD not in text


def test_a_password_in_a_live_application_is_not_shown(app):
    app.create(labels={"test": app.name})
    break_the_rendering(app, {"source": {"helm": {"parameters": PARAMETERS}}})
    assert_masked(
        ok("argocd_application_info", name=app.name),
        ok("argocd_application_info", selector=f"test={app.name}"),
        fails("sync_failed", "argocd_sync", name=app.name),
        app.create_fails("sync_failed", spec=None, diff=True),
    )


def test_a_password_that_someone_added_to_an_instance_is_not_shown(tenant):
    tenant.create()
    sources = tenant.live()["spec"]["sources"]
    sources[0]["helm"]["parameters"] = PARAMETERS
    break_the_rendering(tenant, {"sources": sources})
    assert_masked(tenant.create_fails("sync_failed", diff=True))
