"""One tenant's life, by the dice: a create, and then some operations that fit its state."""

import contextlib
import random
import secrets

from lab.processes import LabError, eventually

from . import habits, judge
from .judge import Done
from .operator import be_the_operator

NAMESPACE, STEPS = "tenants", 3
CASCADE = "resources-finalizer.argocd.argoproj.io"
SERVER_SIDE = {"argocd.argoproj.io/compare-options": "ServerSideDiff=true"}


class Sequence:
    """`run` runs a module. `repo` is a repository for the values, to which no other sequence commits meanwhile."""

    def __init__(self, lab, run, chart, repo, seed):
        self._lab, self._kube, self._run, self._chart, self._repo = lab, lab.kube, run, chart, repo
        self._dice, self.code = random.Random(seed), f"h{secrets.token_hex(4)}x"
        self._is_instance, self._prunes = self._dice.random() < 0.5, self._dice.random() < 0.6
        self._annotations = SERVER_SIDE if self._dice.random() < 0.3 else {}
        self._values, self._by_colour = habits.first(self._dice), {}
        self.story, self.outcomes, self.violations = [], [], []

    def play(self):
        try:
            self._step(self.create)
            for _ in range(STEPS):
                if not self.violations:
                    self._step(self._dice.choice(self._fitting()))
        finally:
            self._clean_up()
        return self

    def _fitting(self):
        if not self._kube.get("Application", self.code, "argocd"):
            return [self.restore, self.restore, self.purge] if self._by_colour else [self.create]
        both = [self.update, self.update, self.update, self.recreate, self.delete, self.delete]
        if self._is_instance:
            return [*both, self.review, self.rollback, self.fail_and_roll_back, self.rotate]
        return [*both, self.adopt, self.adopt, self.adopt, self.sync]

    def _step(self, operation):
        self._lab.expire_renderings(self.code)
        before = judge.look(self._kube, NAMESPACE, self.code)
        done = operation()
        after = judge.look(self._kube, NAMESPACE, self.code)
        # Where a rollback was refused, the next change is the repair.
        deployed = self._by_colour.get(after.colour, self._values)
        self._values = {path: value for path, value in deployed.items() if path != "broken"}
        found = [*judge.violations(before, done, after, self._by_colour)]
        self.violations += [f"{done.name}: {each}" for each in found]
        self.outcomes.append((done.name, done.result.get("reason", "ok")))
        habits_now = {
            path: value for path, value in (done.values or {}).items() if value != habits.CHOICES.get(path, [0])[0]
        }
        self.story.append(f"{done.name} {habits_now}: {done.result.get('reason', 'ok')} {done.result.get('msg', '')}")
        self.story += [f"  before: {before}", f"  after:  {after}"] if found else []
        be_the_operator(self._kube, NAMESPACE, self.code)

    def create(self):
        return self._deploy("create", self._values)

    def update(self):
        return self._deploy("update", habits.changed(self._dice, self._values), self._dice.random() < 0.15)

    def adopt(self):
        done = self._deploy("adopt", self._values, is_instance=True, adopt=True)
        self._is_instance = not done.result.get("failed")
        return done

    def review(self):
        values = self._coloured(habits.changed(self._dice, self._values))
        params = {**self._present(values, is_instance=True), "review": True}
        if (result := self._run("tower_instance", **params)).get("reason") == "awaiting_approval":
            self._merge(result["review"]["branch"])
            result = self._run("tower_instance", **params)
        return Done("review", result, values)

    def rollback(self):
        return Done("rollback", self._run("tower_instance", **self._named(), rollback_to="previous"))

    def fail_and_roll_back(self):
        values = self._coloured({**habits.changed(self._dice, self._values), "broken": True})
        params = {**self._present(values, is_instance=True), "on_failure": "rollback", "stall_timeout": 3}
        before, result = self._colour(), self._run("tower_instance", **params)
        if has_stalled := result.get("msg", "").count("made no progress") > 1:
            # On a busy machine the rollback stalls too. It must not arrive during the next operation.
            with contextlib.suppress(LabError):
                eventually(lambda: self._colour() == before, "the rollback that has stalled")
        return Done("fail and roll back", result, is_doomed=True, goes_back=has_stalled or result.get("rolled_back"))

    def rotate(self):
        values, key = self._coloured(self._values), f"{self.code}-auth/password"
        keys = [key, key.replace("password", "url")] if values["auth.host"] else [key]
        result = self._run("tower_instance", **self._present(values, is_instance=True), rotate_secrets=keys)
        return Done("rotate", result, values, rotates=("auth/password",))

    def sync(self):
        return Done("sync", self._run("argocd_sync", name=self.code, prune=True, always=True, wait_timeout=300))

    def recreate(self):
        values, keeps = self._coloured(habits.changed(self._dice, self._values)), self._dice.random() < 0.8
        asked = {"reuse_data": True, **({} if keeps else {"keep_volumes": False})}
        present, deleted = {**self._present(values, self._is_instance), **asked}, []
        if not (result := self._run(self._module, **present, preflight=True)).get("failed"):
            uid, more = result["replaces"], result.get("delete_with", {})
            result = self._run(self._module, **self._named(), **{**asked, **more}, state="absent", uid=uid)
            deleted = result.get("deleted", [])
            result = result if result.get("failed") else self._run(self._module, **present, uid=uid)
        return Done("re-create", {**result, "deleted": deleted}, values, is_delete=not keeps)

    def delete(self):
        asked = self._dice.choice([{}, {}, {"keep_volumes": True}, {"keep_volumes": True}, {"delete_volumes": True}])
        result = self._run(self._module, **self._named(), state="absent", **asked)
        return Done(f"delete {' '.join(asked)}".strip(), result, None, "delete_volumes" in asked, (), not asked)

    def restore(self):
        return self._deploy("restore", habits.changed(self._dice, self._values), reuse_data=True)

    def purge(self):
        result = self._run(self._module, **self._named(), state="absent", delete_volumes=True)
        return Done("late delete_volumes", result, delete_volumes=True)

    @property
    def _module(self):
        return "tower_instance" if self._is_instance else "argocd_application"

    def _colour(self):
        return judge.look(self._kube, NAMESPACE, self.code).colour

    def _named(self, is_instance=None):
        is_instance = self._is_instance if is_instance is None else is_instance
        return {"code" if is_instance else "name": self.code, "wait_timeout": 300}

    def _deploy(self, name, values, delete_volumes=False, is_instance=None, **params):
        is_instance, values = is_instance or self._is_instance, self._coloured(values)
        params.update(self._present(values, is_instance), **({"delete_volumes": True} if delete_volumes else {}))
        result = self._run("tower_instance" if is_instance else "argocd_application", **params)
        return Done(name, result, values, delete_volumes)

    def _coloured(self, values):
        colour = f"colour-{len(self._by_colour)}"
        return self._by_colour.setdefault(colour, {**values, "colour": colour})

    def _present(self, values, is_instance):
        values = habits.nested(values)
        if is_instance:
            place = {"values_repo": f"{self._lab.gitea_url}/{self._repo}.git", "values_path": "{code}/values.yaml"}
            shape = (
                {"application": {"annotations": self._annotations}} if self._annotations and self._is_instance else {}
            )
            return {**self._named(True), "chart_repo": self._chart, "values": values, **place, **shape}
        spec = {
            "project": "default",
            "source": {"repoURL": self._chart, "path": ".", "helm": {"valuesObject": values}},
            "destination": {"name": "in-cluster", "namespace": NAMESPACE},
            # Self-heal would change a password that the spec does not hold, with no task at all.
            "syncPolicy": {"automated": {"prune": self._prunes}},
        }
        return {**self._named(False), "spec": spec, "finalizers": [CASCADE], "annotations": self._annotations}

    def _merge(self, branch):
        gitea, path = self._lab.gitea, f"{self.code}/values.yaml"
        present, proposed = (
            gitea.call("GET", f"/repos/{self._repo}/contents/{path}", ref=each) for each in ("main", branch)
        )
        gitea.call(
            "PUT", f"/repos/{self._repo}/contents/{path}", {"sha": present["sha"], "content": proposed["content"]}
        )

    def _clean_up(self):
        with contextlib.suppress(LabError):
            self._kube.delete("Application", self.code, "argocd")
            self._kube.patch("Application", self.code, "argocd", {"metadata": {"finalizers": None}}, allow=[404])
            self._kube.delete("ConfigMap", f"gitops-lifecycle.{self.code}", "gitops-lifecycle")
            for kind in ("StatefulSet", "Widget", "Job", "Pod", "ConfigMap", "Secret", "PersistentVolumeClaim"):
                for each in self._kube.list(kind, NAMESPACE):
                    if self.code in each["metadata"]["name"]:
                        self._kube.delete(kind, each["metadata"]["name"], NAMESPACE, propagationPolicy="Background")
