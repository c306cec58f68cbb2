"""Unknown never proves anything, and never tells two clusters apart."""

import itertools

import pytest
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.errors import LifecycleError
from ansible_collections.gitops.lifecycle.plugins.module_utils._base.resources import Resource
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.evidence import NO, YES, Cause, unknown
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.outcome import Outcome
from ansible_collections.gitops.lifecycle.plugins.module_utils._model.site import Site, same_cluster

EVIDENCE = [YES, NO, *(unknown(cause, "") for cause in Cause)]
CLAIM = Resource("", "PersistentVolumeClaim", "tenants", "data", "1")


def test_unknown_never_proves():
    for gone, seen, force in itertools.product(EVIDENCE, EVIDENCE, (False, True)):
        outcome = Outcome("uid", [CLAIM], seen=seen).proved(lambda _, gone=gone: gone)
        assert (len(outcome.deleted), len(outcome.leftovers)) == ((1, 0) if gone == YES else (0, 1))
        if (gone, seen) == (YES, YES) or force:
            assert outcome.accepted("x", force=force).forced == ((gone, seen) != (YES, YES))
            continue
        with pytest.raises(LifecycleError) as caught:
            outcome.accepted("x", force=force)
        assert ("Remove them" in str(caught.value)) == ((gone, seen) == (NO, YES))


def site(cluster, url=""):
    return Site("x", "argocd", "default", {"server" if "://" in cluster else "name": cluster}, "", url)


@pytest.mark.parametrize(
    ("one", "other", "now", "on_record"),
    [
        (site("eu"), site("eu"), "yes", "yes"),
        (site("in-cluster"), site("https://kubernetes.default.svc/"), "yes", "yes"),
        (site("eu", "https://a"), site("europe", "https://a"), "yes", "yes"),
        (site("eu", "https://a"), site("https://a"), "yes", "yes"),
        (site("eu", "https://a"), site("us", "https://b"), "no", "no"),
        (site("https://a"), site("https://b"), "no", "no"),
        (site("eu"), site("us", "https://b"), "no", "unknown"),
        (site("eu"), site("https://b"), "unknown", "unknown"),
        (site("eu"), site("in-cluster"), "unknown", "unknown"),
    ],
)
def test_whether_two_places_are_one_cluster(one, other, now, on_record):
    for pair in ((one, other), (other, one)):
        assert [same_cluster(*pair, both_in_use=each).answer.value for each in (True, False)] == [now, on_record]
