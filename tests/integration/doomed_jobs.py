"""Runs a job in a process of its own, and kills it at one of its writes."""

import base64
import json
import re

from ..driver import Job
from ..support.http_relay import LOSE_REQUEST
from .subjects import Tenant, record_of

# The first that matches a request's method, path and body names it.
_WRITES = {
    "ledger's start": r'POST \S+/repos .*"tower-operations"|POST \S+/tower-operations/contents ',
    "new repository": r"POST \S+/repos ",
    "candidate": r"POST \S+/contents .*gitops-lifecycle/candidate",
    "candidate's removal": r"DELETE \S+/branches/gitops-lifecycle/candidate",
    "values": r"POST \S+/contents ",
    "pull request": r"POST \S+/pulls ",
    "archive": r"PATCH /api/v1/repos/",
    "repository's delete": r"DELETE /api/v1/repos/",
    "preview": r"\S+ \S+-preview-|POST /api/v1/applications\?.*gitops.lifecycle/preview",
    "probe": r"POST /api/v1/applications\?.*gitops.lifecycle/probe",
    "witness": r"POST /api/v1/applications\?.*gitops.lifecycle/witness",
    "barrier": r"POST \S+/sync\?.*dryRun",
    "sync": r"POST \S+/sync\?",
    "end of a sync": r"DELETE \S+/operation\?",
    "wake-up": r'PUT /api/v1/applications/.*"argocd.argoproj.io/refresh":"[0-9a-f]{8}"',
    "probe's start": r"PUT /api/v1/applications/.*gitops.lifecycle/probe",
    "application": r"PUT /api/v1/applications/",
    "cascade": r"DELETE \S+cascade=true",
    "force": r"DELETE \S+cascade=false",
}
# A job makes these only if it is quicker than other tests, or than auto-sync. So writes are named, not counted.
_BY_CHANCE = ("ledger's start", "sync", "end of a sync", "wake-up")


def name_of(request):
    if record := _record_in(request):
        return "closed record" if not record["lease"] else "force's note" if record["operation"]["forcing"] else "lease"
    text = f"{request.method} {request.path} {request.body.decode()}"
    return next((name for name, pattern in _WRITES.items() if re.match(pattern, text)), text)


def _record_in(request):
    if "/tower-operations/contents/" in request.path:
        return json.loads(base64.b64decode(json.loads(request.body)["content"]))
    return "/configmaps" in request.path and record_of(json.loads(request.body))


def writes_of(relay, subject, params):
    """Let a job run to its end, and name its writes in order. A renewal or a second try is not named again."""
    result, writes = _run(relay, subject, params, None, None)
    assert not result.get("failed"), result
    return [name for name in dict.fromkeys(writes) if name not in _BY_CHANCE]


def kill_at(relay, subject, params, write, fault):
    result, writes = _run(relay, subject, params, write, fault)
    assert result is None, (result, writes)


def _run(relay, subject, params, fatal_write, fault):
    argocd, gitea = relay(subject.lab.argocd_url), relay(subject.lab.gitea_url)
    urls = {"argocd_url": argocd.url, **({"gitea_url": gitea.url} if isinstance(subject, Tenant) else {})}
    kubernetes = relay(subject.lab.kubernetes_url)
    urls["ledger_kubeconfig"] = subject.lab.kubeconfig(kubernetes.url)
    writes, fatal = [], []

    def before(request):
        if not request.writes or "dryRun=All" in request.path:
            return None
        writes.append(name := name_of(request))
        if name != fatal_write:
            return None
        fatal.append(request)
        if fault == LOSE_REQUEST:
            job.kill()
        return fault

    argocd.before = gitea.before = kubernetes.before = before
    argocd.after = gitea.after = kubernetes.after = lambda request: job.kill() if request in fatal else None
    job = Job(subject.module, **params, **urls)
    return job.result(), writes
