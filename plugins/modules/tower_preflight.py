#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: tower_preflight
short_description: Check that a platform is ready for tenant instances
version_added: 1.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - Tries each right and setting that instances need, in Gitea and in Argo CD, and writes nothing.
  - It does not fail on what it finds. A check that rests on a failed one is left out.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle
  - gitops.lifecycle._argocd
  - gitops.lifecycle._gitea
  - gitops.lifecycle._tower
  - gitops.lifecycle._git
  - gitops.lifecycle._tower.layout
  - gitops.lifecycle._ledger
options:
  chart_repo:
    description: The chart's repository, which Argo CD must be able to read.
    type: str
  chart:
    description: The chart's name, if that is a Helm repository.
    type: str
    version_added: 1.1.0
  destination:
    description: The cluster, by URL or name. Defaults to Argo CD's own.
    type: str
  namespace:
    description: The tenants' namespace. Defaults to V(tenants).
    type: str
  gitea_clone_url:
    description: The base URL under which Argo CD reaches Gitea. Defaults to the one that Gitea gives for itself.
    type: str
"""

EXAMPLES = r"""
- name: Check the platform
  gitops.lifecycle.tower_preflight:
    gitea_org: tower
    chart_repo: "{{ chart_repo }}"
  register: preflight
"""

RETURN = r"""
ready:
  description: Whether all the required checks have passed.
  returned: success
  type: bool
checks:
  description: Each has C(check), C(ok), C(required), C(problem) and, if it has failed, a C(reason).
  returned: success
  type: list
  elements: dict
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""

from ..module_utils._base.adapter import run_module
from ..module_utils._base.task import Module
from ..module_utils._kinds.instance.platform import TOWER
from ..module_utils._kinds.instance.settings import SETTINGS
from ..module_utils._kinds.instance.tasks.preflight import report
from ..module_utils._kinds.instance.values.layout import LAYOUT

OPTIONS = {
    **TOWER,
    **LAYOUT,
    **{name: SETTINGS[name] for name in ("chart_repo", "chart", "destination", "namespace", "gitea_clone_url")},
}
MODULE = Module(OPTIONS, report)


def main() -> None:
    run_module(MODULE)


if __name__ == "__main__":
    main()
