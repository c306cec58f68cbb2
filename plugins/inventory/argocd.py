# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: argocd
short_description: Argo CD Applications as hosts
version_added: 1.1.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Makes each plain Application a host on the local connection. For tenant instances, use
    P(gitops.lifecycle.tower#inventory).
  - A host has the Application's name. Outside Argo CD's own namespace, it is C(<namespace>_<name>).
  - The groups are C(applications), C(project_<project>), C(cluster_<destination>), C(health_<health>) and
    C(sync_<status>).
  - A host has C(application_name), C(application_project) and C(application_app_namespace), and C(application) with
    its labels, destination, revisions, C(sync) and C(health).
  - The source file's name must end in C(argocd.yml) or C(argocd.yaml).
extends_documentation_fragment:
  - ansible.builtin.constructed
  - ansible.builtin.inventory_cache
  - gitops.lifecycle._argocd
options:
  plugin:
    description: Marks the file as this plugin's.
    type: str
    required: true
    choices: [gitops.lifecycle.argocd]
  selector:
    description: Only Applications with these labels, such as C(team=blue).
    type: str
  project:
    description: Only Applications of this project.
    type: str
  app_namespace:
    description: Only Applications in this namespace.
    type: str
"""

EXAMPLES = r"""
plugin: gitops.lifecycle.argocd
selector: stage=production
keyed_groups:
  - {prefix: team, key: application.labels.team | default('none')}
"""

from ..module_utils._argocd.applications import PLACE
from ..module_utils._argocd.client import ARGOCD, ArgoCD
from ..module_utils._base.options import typed
from ..module_utils._base.task import Json, Module, Task
from ..module_utils._kinds.application.info import Options, search
from ..module_utils._kinds.application.subject import code_of
from ..module_utils._kinds.instance.marks import INSTANCE
from ..plugin_utils._inventory import Hosts, cluster_name


def _hosts(task: Task) -> Json:
    argocd = ArgoCD(task)
    hosts = [
        {
            "application_name": app.name,
            "application_project": app.project,
            "application_app_namespace": app.namespace,
            "application": {
                **app.summary(),
                "labels": app.labels,
                "host": code_of(argocd, app.name, app.namespace).replace("/", "_"),
            },
        }
        for app in search(argocd, typed(Options, task.params))
        if not (app.is_temporary or INSTANCE in app.labels)
    ]
    return {"hosts": hosts}


class InventoryModule(Hosts):
    NAME = "gitops.lifecycle.argocd"
    GROUP = "applications"
    SOURCE = Module({**ARGOCD.options, **PLACE, "selector": {"type": "str"}}, _hosts)

    def place(self, variables: Json) -> tuple[str, dict[str, str]]:
        app = variables["application"]
        cluster = cluster_name(app["destination"].get("name") or app["destination"].get("server", ""))
        return app["host"], {"cluster": cluster, **{name: app[name] for name in ("project", "health", "sync")}}
