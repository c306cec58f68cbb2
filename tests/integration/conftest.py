"""All tests share one lab, and each works under a name of its own."""

import os
import secrets
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lab.flux_status import MANUAL
from lab.lab import shared

from ..driver import ok
from ..support.customer_cluster import CustomerCluster
from ..support.git_hosts import BehindSsh, OnGitea
from ..support.http_relay import HttpRelay
from .subjects import NEIGHBOURS, App, RecordedApp, SharedTenant, Tenant


@pytest.fixture(scope="session", autouse=True)
def lab():
    with shared() as running:
        os.environ.update(running.environment())
        # For gpg, where the machine has none.
        os.environ["PATH"] += os.pathsep + running.programs[-1]
        yield running


@pytest.fixture
def kube(lab):
    return lab.kube


@pytest.fixture
def name(lab):
    """Applications whose names start with it are dropped afterwards, so that the controller stays quick."""
    chosen = f"t{secrets.token_hex(4)}"
    yield chosen
    drop_applications(lab, chosen)


def drop_applications(lab, prefix):
    metadata_only = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}
    for kind in ("ApplicationSet", "Application"):
        for found in lab.kube.list(kind, headers=metadata_only):
            where = (kind, found["metadata"]["name"], found["metadata"]["namespace"])
            if where[1].startswith(prefix):
                lab.kube.delete(*where)
                lab.kube.patch(*where, {"metadata": {"finalizers": None}}, allow=[404])


@pytest.fixture
def namespace(kube, name):
    yield kube.create("Namespace", name)["metadata"]["name"]
    # The stand-in would try a release that is not ready five times a second, for as long as the lab runs.
    for each in kube.list("HelmRelease", name):
        kube.patch(
            "HelmRelease", each["metadata"]["name"], name, {"metadata": {"labels": {MANUAL: "yes"}}}, allow=[404]
        )


@pytest.fixture
def release(namespace):
    """Make the options of a HelmRelease that deploys these objects."""

    def options(*objects, name="web", **more):
        chart = {"chart": "web", "repository": {"name": "charts"}, "values": {"objects": objects}}
        return {"name": name, "namespace": namespace, **chart, "wait_timeout": 200, **more}

    return options


@pytest.fixture
def elsewhere(kube, name):
    return kube.create("Namespace", f"{name}-elsewhere")["metadata"]["name"]


@pytest.fixture
def play(tmp_path):
    """Write a playbook from the YAML of its tasks, and return its path."""

    def write(tasks, header="hosts: localhost"):
        path = tmp_path / f"{secrets.token_hex(2)}.yml"
        body = textwrap.indent(f"{header}\ngather_facts: false\ntasks:\n{textwrap.dedent(tasks)}", "  ")
        path.write_text(f"- name: Test\n{body}")
        return path

    return write


@pytest.fixture
def app(lab, name):
    return App(lab, name)


@pytest.fixture
def recorded(lab, name):
    return RecordedApp(lab, name)


@pytest.fixture
def in_kubernetes(lab, monkeypatch):
    """Have the instances use the ledger in Kubernetes, which is the quicker."""
    monkeypatch.setenv("TOWER_LEDGER", "kubernetes")
    monkeypatch.setenv("GITEA_ORG", lab.second_org)


@pytest.fixture
def without_gitea(monkeypatch):
    monkeypatch.setenv("TOWER_LEDGER", "kubernetes")
    for variable in ("GITEA_BASE_URL", "GITEA_TOKEN", "GITEA_ORG"):
        monkeypatch.setenv(variable, "")


@pytest.fixture
def host(request, lab, name, without_gitea, monkeypatch):
    """A shared values repository that already has a neighbour. With the parameter "ssh", it is behind an sshd."""
    over_ssh = getattr(request, "param", "") == "ssh"
    found = (BehindSsh if over_ssh else OnGitea)(lab, f"{name}-values", NEIGHBOURS)
    for variable, value in found.login.items():
        monkeypatch.setenv(variable, value)
    if over_ssh:
        key = Path(found.login["GIT_SSH_KEY"]).read_text()
        ok("argocd_repository", url=found.url, ssh_private_key=key, insecure=True)
    yield found
    if over_ssh:
        drop_applications(lab, name)
        ok("argocd_repository", url=found.url, state="absent")
        found.close()


@pytest.fixture
def shared_tenant(lab, name, host):
    return SharedTenant(lab, name, host)


@pytest.fixture
def tenant(lab, name):
    return Tenant(lab, name)


@pytest.fixture
def later():
    """Run a call in the background, and return its future."""
    pool = ThreadPoolExecutor(16)
    yield pool.submit
    pool.shutdown(wait=False, cancel_futures=True)


@pytest.fixture
def relay(lab):
    """Make relays in front of a URL."""
    made = []

    def make(upstream, **options):
        made.append(HttpRelay(lab, upstream, **options))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def cluster(lab, name):
    customer = CustomerCluster(lab, name)
    customer.register()
    yield customer
    drop_applications(lab, name)
    customer.unregister()
    customer.kill()
