"""A Widget whose operator has made a database, alone or as a tenant in a repository."""

from lab.processes import eventually

from .monorepo import Monorepo, as_file
from .situations import CLAIM, living_uid, tree_of
from .subjects import NAMESPACE, App, manifest


def widget(subject):
    return manifest("Widget", subject.name, spec={"size": 1})


def data_of(subject):
    found = subject.object(CLAIM, "-db") or subject.kube.get(CLAIM, f"data-{subject.name}-db-0", NAMESPACE)
    return living_uid(found), living_uid(subject.object("Secret", "-db"))


def once_listed(subject):
    data = eventually(lambda: all(data_of(subject)) and data_of(subject), "the volume and the password")
    eventually(lambda: subject.refresh() and all(each in tree_of(subject) for each in data), "Argo CD to list them")
    return data


def tenants(lab, name, owner, *more, **options):
    tenant = App(lab, f"{name}-b")
    files = {"b": {"all.yaml": as_file(tenant.config(), widget(tenant), *more)}}
    files["a"] = {"all.yaml": as_file(manifest("ConfigMap", name))}
    return Monorepo(lab, name, owner, files, **options), tenant
