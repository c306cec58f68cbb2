"""Which objects a delete takes, for every kind of object and every request; and the evidence behind that."""

import itertools

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._argocd.client import DestinationError
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.clock import parse_time
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.resources import Resource
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide import approval
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide.cascades import operator_warning
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide.fates import Rules, decide, rules_of
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide.ownership import claim_owner
from ansible_collections.gitops.lifecycle.plugins.module_utils._decide.permitted import (
    on_cluster,
    permits,
    shows_orphaned_volumes,
)
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.application import Application
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.evidence import YES, Cause, no, unknown
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.objects import Inventory, Owned
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.options import DeleteOptions
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.plan import Hazard

BOTH = (False, True)
OWNERS = [YES, no("theirs"), *(unknown(cause, "unsure") for cause in Cause)]
REQUESTS = [Rules(), Rules(delete_volumes=True), Rules(keep_volumes=True)]
PVC = "PersistentVolumeClaim"


def resource(kind, name="x", namespace="tenants", labels=None, **fields):
    metadata = {"name": name, "namespace": namespace, "uid": f"{kind}-{name}", "labels": labels}
    return Resource.from_manifest({"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields})


def test_an_object_goes_only_if_it_is_proved_ours_and_nothing_asks_to_keep_it():
    kinds = [("ConfigMap", False), (PVC, False), (PVC, True)]
    for (kind, is_claim), owner, cascades, kept_by, rules in itertools.product(
        kinds, OWNERS, BOTH, ("", "wish"), REQUESTS
    ):
        owned = Owned(resource(kind), owner, cascades=cascades, kept_by=kept_by, is_claim=is_claim)
        (fate,) = decide(Inventory([owned]), rules)
        asked = rules.delete_volumes if is_claim else not (kind == PVC and rules.keep_volumes)
        assert fate.goes == (owner == YES and not kept_by and asked)
        assert fate.needs_mark == (fate.goes != cascades)


@pytest.mark.parametrize(
    ("options", "orphans", "has_claim", "goes"),
    [
        ({}, None, False, False),
        ({}, [], False, True),
        ({}, [resource(PVC, "backups")], False, False),
        ({}, [], True, False),
        ({"delete_volumes": True}, None, True, True),
        ({"delete_shared_namespace": True}, None, True, True),
        ({"delete_shared_namespace": True, "keep_volumes": True}, None, True, False),
    ],
)
def test_a_namespace_goes_only_if_it_is_seen_to_hold_no_volume_or_the_task_gives_that_up(
    options, orphans, has_claim, goes
):
    objects = [Owned(resource("Namespace", "tenants", "")), Owned(resource(PVC), cascades=False, is_claim=True)]
    found = Inventory(objects[: 1 + has_claim], orphans={} if orphans is None else {"tenants": orphans})
    assert {fate.goes for fate in decide(found, rules_of(DeleteOptions(**options), []))} == {goes}


@pytest.mark.parametrize(
    ("watching", "more", "is_shown"),
    [
        (None, {}, False),
        ({}, {}, True),
        ({"ignore": [{"kind": "ConfigMap"}]}, {}, True),
        ({"ignore": [{"name": "backups"}]}, {}, False),
        ({}, {"namespaceResourceBlacklist": [{"group": "", "kind": PVC}]}, False),
    ],
)
def test_when_a_project_shows_the_volumes_that_nobody_tracks(watching, more, is_shown):
    assert shows_orphaned_volumes({"orphanedResources": watching, **more}) == is_shown


def test_what_is_kept_is_freed_from_its_owners_from_the_top_down():
    widget = Owned(Resource("lab.example", "Widget", "tenants", "x"))
    database = Owned(resource("StatefulSet"), parents=(widget.resource.key,))
    pod, claim = (Owned(resource(kind), parents=(database.resource.key,)) for kind in ("Pod", PVC))
    scratch = Owned(resource(PVC, "scratch"), parents=(pod.resource.key,))
    found = Inventory([claim, scratch, pod, database, Owned(resource("Secret"), parents=database.parents), widget])
    decided = decide(found, Rules(keep_volumes=True, may_orphan=True))
    assert [each.resource.kind for each in decided if each.orphans] == ["Widget", "StatefulSet"]
    assert [each.resource.key for each in decided if each.needs_tracking] == [
        claim.resource.key,
        resource("Secret").key,
    ]
    assert [each.resource.kind for each in decided if each.needs_mark] == ["Pod", "StatefulSet"]
    assert not any(each.risks for each in decided)
    assert "Widget tenants/x" in operator_warning(decided)
    assert all(each.goes and not each.orphans for each in decide(found, Rules(may_orphan=True)))


def test_a_volume_that_cannot_be_kept_is_a_hazard():
    owner = Owned(resource("StatefulSet"))
    owned = decide(Inventory([owner, Owned(resource(PVC), parents=(owner.resource.key,))]), Rules(keep_volumes=True))
    late = decide(Inventory([Owned(resource(PVC))]), Rules(keep_volumes=True, too_late_to_keep=True))
    assert [risk.hazard for fate in owned + late for risk in fate.risks] == [Hazard.CANNOT_KEEP] * 2


def test_a_mark_that_cannot_be_read_is_not_said_to_be_missing():
    unread = Inventory([Owned(Resource("", PVC, "tenants", "x"))], unknown(Cause.NO_CACHE, "no cache"))
    (fate,) = decide(unread, Rules(keep_volumes=True, too_late_to_keep=True))
    assert [(risk.hazard, risk.evidence.answer.value) for risk in fate.risks] == [(Hazard.CANNOT_KEEP, "unknown")]


@pytest.mark.parametrize(
    ("name", "labels", "tracker", "answer"),
    [
        ("data-x-0", {"app": "x"}, "", "yes"),
        ("data-x-2", {"app": "x"}, "x-2", "no"),
        ("data-x-2", {"app": "x-2"}, "", "no"),
        ("data-x-0", {"app": "restored"}, "", "unknown"),
        ("data-x-2", {}, "", "unknown"),
        ("old-data-x-0", {"app": "x"}, "", "no"),
        ("data-x-pg-0", {"app": "x"}, "", "no"),
    ],
)
def test_a_name_is_no_proof_that_a_claim_is_ours(name, labels, tracker, answer):
    spec = {"selector": {"matchLabels": {"app": "x"}}, "volumeClaimTemplates": [{"metadata": {"name": "data"}}]}
    found = claim_owner(resource(PVC, name, labels=labels), [resource("StatefulSet", spec=spec)], tracker)
    assert found.answer.value == answer


@pytest.mark.parametrize(
    ("stamp", "before_the_delete", "during_it"),
    [
        ("2020-01-01T00:00:00Z", False, False),
        ("2026-01-01T11:10:00Z", False, False),
        ("2026-01-01T11:40:00Z", True, False),
        ("2026-01-01T11:55:00Z", True, True),
        ("yes", False, False),
    ],
)
def test_an_approval_counts_only_for_this_delete(stamp, before_the_delete, during_it):
    metadata = {"annotations": {approval.APPROVAL: stamp}, "creationTimestamp": "2019-01-01T00:00:00Z"}
    status = {"operationState": {"finishedAt": "2026-01-01T11:30:00Z"}}
    apps = [
        Application({"metadata": {**metadata, **more}, "status": status})
        for more in ({}, {"deletionTimestamp": "2026-01-01T11:50:00Z"})
    ]
    assert [approval.is_approved(app, parse_time("2026-01-01T12:00:00Z")) for app in apps] == [
        before_the_delete,
        during_it,
    ]


@pytest.mark.parametrize(
    ("quote", "is_down"),
    [
        ("error getting k8s server version: dial tcp 127.0.0.1:1: connect: connection refused", True),
        ("error getting k8s server version: net/http: TLS handshake timeout", True),
        ("error getting k8s server version: the server has asked for the client to provide credentials", False),
        ("error getting k8s server version: x509: certificate has expired", False),
        ("error getting API resources: context deadline exceeded", False),
        ("repo server: connection refused", False),
    ],
)
def test_only_the_clusters_own_silence_counts_as_down(quote, is_down):
    assert (DestinationError(quote).cause is Cause.CLUSTER_DOWN) == is_down


def test_what_a_project_permits():
    anywhere, secrets = {"destinations": [{"namespace": "*"}]}, [{"group": "", "kind": "Secret"}]
    specs = [
        None,
        anywhere,
        {**anywhere, "namespaceResourceBlacklist": secrets},
        {**anywhere, "namespaceResourceWhitelist": secrets},
    ]
    specs += [{"destinations": [{"namespace": each}]} for each in ("other", "!tenants", "!other")]
    assert [permits(spec, resource("Secret")).answer.value for spec in specs] == [
        "unknown",
        "yes",
        "no",
        "yes",
        "no",
        "no",
        "yes",
    ]
    assert permits(anywhere, resource("Namespace", namespace="")).is_no


@pytest.mark.parametrize(
    ("entry", "url", "name", "counts"),
    [
        ({"server": "*"}, "https://a", "a", True),
        ({"server": "https://a/"}, "https://a", "a", True),
        ({"server": "https://b"}, "https://a", "a", False),
        ({"server": "https://b"}, "", "a", True),
        ({"server": "!https://b"}, "https://a", "a", True),
        ({"server": "!https://a"}, "https://a", "a", False),
        ({"name": "{a,b}"}, "https://a", "a", True),
        ({"name": "b"}, "https://a", "a", False),
        ({"name": "b"}, "https://a", "", True),
    ],
)
def test_a_destination_counts_unless_it_is_about_another_cluster(entry, url, name, counts):
    spec = on_cluster({"destinations": [{**entry, "namespace": "*"}]}, url, name)

    assert permits(spec, resource("Secret")).is_yes == counts
