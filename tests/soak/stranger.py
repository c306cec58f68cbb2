"""Another tool, which deletes late and creates in haste. Under the admission guard, none of that may land."""

import collections
import time

from ..integration.subjects import CASCADE, App, is_terminating, manifest
from .judge import Violation

DELETING = "gitops.lifecycle/deleting"
# The API server learns of a record a moment after it is written.
LAG_SECONDS = 1.5
NOT_DONE = (400, 403, 404, 409, 422, 500, 503, 504)


class Stranger:
    def __init__(self, lab, names, over):
        self._lab, self._names, self._over = lab, names, over
        self.tries, self.violations = collections.Counter(), []

    def act_until_over(self, random):
        while not self._over.wait(random.uniform(0.2, 1)):
            app = App(self._lab, random.choice(self._names))
            live, record = app.live(), app.config_map()
            if is_terminating(live):
                self._upsert(app, live)
            elif record and DELETING in record["metadata"]["labels"] and not live:
                self._create(app, record)
            elif live and random.random() < 0.3:
                self._delete(app, random)

    def _delete(self, app, random):
        """The judge finds a delete that no job had set out to do, and the objects that an orphaning one leaves."""
        self.tries["deletes"] += 1
        if (cascade := random.choice(["true", "false", None])) is None:
            self._lab.kube.call("DELETE", self._lab.kube.path("Application", app.name, "argocd"), allow=NOT_DONE)
        else:
            self._lab.argocd.call("DELETE", f"/applications/{app.name}", cascade=cascade, allow=NOT_DONE)

    def _upsert(self, app, live):
        self.tries["upserts"] += 1
        patch = {"metadata": {"uid": live["metadata"]["uid"]}, "spec": {"revisionHistoryLimit": 1}}
        if self._lab.kube.patch("Application", app.name, "argocd", patch, allow=NOT_DONE):
            self._got_through("upsert", app)

    def _create(self, app, record):
        """A dry run, since one just after the delete is rightly let through, and would take the name."""
        self._over.wait(LAG_SECONDS)
        body = manifest("Application", app.name, None, {"finalizers": [CASCADE]}, spec=app.spec())
        path = self._lab.kube.path("Application", None, "argocd")
        is_admitted = self._lab.kube.call("POST", path, body, dryRun="All", allow=NOT_DONE)
        if app.config_map() == record and not self._over.is_set():
            self.tries["creates"] += 1
            if is_admitted:
                self._got_through("create", app)

    def _got_through(self, what, app):
        kind = f"guard: another tool's {what} landed on a delete"
        self.violations.append(Violation(kind, app.name, time.time(), {app.name}))
