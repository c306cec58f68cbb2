"""Finds the Applications that a wait is for: by name, by selector, of a set, or below a parent at any depth."""

from __future__ import annotations

import dataclasses
import json

from ..._argocd import applications, sets
from ..._argocd.client import ArgoCD
from ..._base.errors import LifecycleError, RequestError
from ..._base.resources import Key, Resource
from ..._base.task import Json
from ..._model.application import APPLICATION, APPLICATION_SET, Application

_MISSING = "it does not exist, or may not be seen"


@dataclasses.dataclass(frozen=True)
class Choice:
    names: list[str] | None = None
    selector: str | None = None
    applicationset: str | None = None
    parent: str | None = None
    project: str | None = None
    app_namespace: str | None = None

    @property
    def title(self) -> str:
        return self.selector or self.applicationset or self.parent or ", ".join(self.names or [])


@dataclasses.dataclass
class Found:
    members: list[Application] = dataclasses.field(default_factory=list)
    # It has done its part once it is Synced.
    parent: Application | None = None
    # What is yet to come, to go or to look, each with its reason.
    pending: list[Resource] = dataclasses.field(default_factory=list)
    sets: list[Json] = dataclasses.field(default_factory=list)


class Awaited:
    def __init__(self, argocd: ArgoCD, choice: Choice) -> None:
        self._argocd, self._choice = argocd, choice
        self._home = choice.app_namespace or argocd.settings["controllerNamespace"]
        # For each set and spec: the version that has asked it to look, and the names that it generates.
        self._asked: dict[str, tuple[int | None, set[str] | None]] = {}

    def find(self) -> Found:
        choice, found = self._choice, Found()
        query: Json = {"selector": choice.selector, "projects": choice.project, "appNamespace": choice.app_namespace}
        listed = applications.listing(self._argocd, **({} if choice.parent else query))
        apps = {app.key: app for app in listed if not app.is_temporary}
        keys = sorted(apps) if choice.selector else [(*APPLICATION, self._home, each) for each in choice.names or []]
        if choice.applicationset:
            if not (live := sets.find(self._argocd, choice.applicationset, choice.app_namespace)):
                raise LifecycleError("not_found", f"there is no ApplicationSet {choice.applicationset}")
            keys = self._of_set(live, apps, found)
        if choice.parent:
            found.parent = apps.get((*APPLICATION, self._home, choice.parent)) or self._parent(choice.parent)
            keys = self._below(found.parent, apps, found)
        found.members = [apps[key] for key in dict.fromkeys(keys) if key in apps]
        found.pending += [Resource(*key, why=_MISSING) for key in dict.fromkeys(keys) if key not in apps]
        return found

    def _parent(self, name: str) -> Application:
        if not (parent := applications.find_in_project(self._argocd, name, self._home, self._choice.project)):
            raise LifecycleError("not_found", f"there is no Application {name}")
        return parent

    def _below(self, parent: Application, apps: dict[Key, Application], found: Found) -> list[Key]:
        family, apps = [parent.key], {**apps, parent.key: parent}
        for key in family:
            for each in apps[key].rendered if key in apps else []:
                below = [each.key] if each.key[:2] == APPLICATION else []
                if each.key[:2] == APPLICATION_SET:
                    live = sets.find(self._argocd, each.name, each.namespace)
                    found.pending += [] if live else [each.because(_MISSING)]
                    below = self._of_set(live, apps, found) if live else []
                family += [one for one in below if one not in family]
        return family[1:]

    def _of_set(self, live: Json, apps: dict[Key, Application], found: Found) -> list[Key]:
        name, namespace, uid = (live["metadata"][each] for each in ("name", "namespace", "uid"))
        if (version := f"{uid}/{json.dumps(live['spec'], sort_keys=True)}") not in self._asked:
            asked = None if self._argocd.task.check_mode else sets.refresh(self._argocd, live)
            self._asked[version] = asked, self._generate(live)
        (asked, names), own = self._asked[version], [app for app in apps.values() if uid in sets.owners(app, name)]
        found.sets.append(live)
        if asked and not sets.has_looked(live, asked):
            found.pending.append(Resource(*APPLICATION_SET, namespace, name, why="its controller has not looked"))
            return []
        if names is None or sets.forbids_deletes(live):
            names = {*(names or ()), *(app.name for app in own)}
        found.pending += [app.as_resource("its set no longer generates it") for app in own if app.name not in names]
        return [(*APPLICATION, namespace, each) for each in sorted(names)]

    def _generate(self, live: Json) -> set[str] | None:
        try:
            apps = sets.generated(self._argocd, live)
        except RequestError as error:
            self._argocd.task.warn(
                f"Argo CD does not tell what {live['metadata']['name']} generates, so only the Applications that exist "
                f"are awaited. Set at_least to their number. {error}"
            )
            return None
        return {app.name for app in apps if self._choice.parent or self._choice.project in (None, app.project)}
