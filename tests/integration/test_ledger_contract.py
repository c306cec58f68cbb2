"""What each ledger must do, on its real server."""

import dataclasses
import itertools
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..driver import plugin
from ..support.http_relay import LOSE_REPLY, LOSE_REQUEST
from .subjects import NAMESPACE

records, Resource = plugin("module_utils._model.record"), plugin("module_utils._base.resources").Resource
WRITERS = 16


@pytest.fixture(params=["gitea", "kubernetes"])
def store(request, lab, name, namespace, relay):
    """Give the relay in front of the server, and a maker of ledgers that go through it."""
    front = relay(lab.gitea_url if request.param == "gitea" else lab.kubernetes_url)

    def ledger():
        task = plugin("module_utils._base.task").Task({"gitea_url": front.url})
        if request.param == "gitea":
            gitea = plugin("module_utils._gitea.client").Gitea(task)
            return plugin("module_utils._ledger.gitea").GiteaLedger(gitea, lab.org, f"{name}-ledger")
        cluster = plugin("module_utils._k8s.client").Cluster(task, {"kubeconfig": lab.kubeconfig(front.url)})
        return plugin("module_utils._ledger.kubernetes").KubernetesLedger(cluster, namespace)

    return front, ledger


def by(entry, writer, **fields):
    operation = records.Operation(uuid.uuid4().hex, records.UPDATE, "succeeded", {"user": str(writer)})
    return entry.record.starting(operation).but(**fields)


@pytest.mark.essential
def test_of_racing_writers_exactly_one_wins_though_replies_are_lost(store):
    front, make = store
    ledger = make()
    ledger.swap(other := ledger.read("other"), by(other, "first"))
    faults = itertools.cycle([LOSE_REPLY, None, LOSE_REQUEST, None, None])
    front.before = lambda request: next(faults) if request.writes else None
    writers = [make() for _ in range(WRITERS)]
    # The first round creates the record.
    for sequence in (1, 2, 3):
        entries = [each.read("shop") for each in writers]
        with ThreadPoolExecutor(WRITERS) as pool:
            written = list(pool.map(lambda each, old: each.swap(old, by(old, id(each))), writers, entries))
        (winner,) = filter(None, written)
        assert ledger.read("shop").record == winner.record
        assert winner.record.sequence == sequence


def test_a_write_whose_reply_is_lost_is_known_as_ours_and_can_be_followed(store):
    front, make = store
    ledger = make()
    ledger.swap(other := ledger.read("other"), by(other, "first"))
    entry = ledger.read("shop")
    for _ in range(2):
        faults = [LOSE_REPLY]
        front.before = lambda request, due=faults: due.pop() if request.writes and due else None
        earlier, entry = entry, ledger.swap(entry, by(entry, "us"))
        assert (faults, ledger.read("shop").record) == ([], entry.record)
        assert ledger.swap(earlier, by(earlier, "late")) is None


@pytest.mark.parametrize("hours", [-5, 5])
def test_a_lease_runs_by_the_servers_clock(store, monkeypatch, hours):
    ledger = store[1]()
    time = plugin("module_utils._ledger.store").time
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + hours * 3600)
    for code, ttl in (("held", 600), ("over", -5)):
        ledger.swap(entry := ledger.read(code), by(entry, "us", lease=records.Terms("holder", ttl)))
        assert (ledger.read(code).is_held, ledger.has_run_out(ledger.read(code))) == (ttl > 0, ttl < 0)


def test_a_proxys_clock_does_not_end_a_lease(store):
    front, make = store
    ledger = make()
    ledger.swap(entry := ledger.read("shop"), by(entry, "us", lease=records.Terms("holder", 600)))
    front.headers = lambda: {"Date": "Fri, 01 Jan 2100 00:00:00 GMT"}
    assert not ledger.has_run_out(ledger.read("shop"))


def test_the_delete_of_5000_objects_fits_with_a_full_history(store):
    ledger = store[1]()
    entry = ledger.read("shop")
    for number in range(2 * records.HISTORY_LENGTH):
        entry = dataclasses.replace(entry, record=by(entry, number))
    objects = [
        Resource("apps", "Deployment", NAMESPACE, f"shop-{uuid.uuid4().hex[:20]}", str(uuid.uuid4()), version="v1")
        for _ in range(5000)
    ]
    record = entry.record.with_operation(kind=records.DELETE, stage=records.Stage.BEGUN, going=objects)
    assert ledger.lacks_room(record) == ""
    site = plugin("module_utils._model.site").Site("shop", "argocd", "default", {"name": "in-cluster"}, "")
    left = records.LeftBehind(site, "uid", [each.because("its cluster is out of sight") for each in objects])
    assert ledger.swap(entry, record.but(left_behind=[left]))
    stored = ledger.read("shop").record
    assert (len(stored.leftovers), len(stored.history)) == (5000, records.HISTORY_LENGTH)
    assert [(code, each["leftovers"]) for code, each in ledger.headlines()] == [("shop", " with leftovers")]
