"""Options of the modules that manage tenant instances."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  gitea_org:
    description: The organisation that holds the tenants' repositories and the ledger. Falls back on E(GITEA_ORG).
    type: str
  ledger:
    description:
      - Where the records and leases are. Falls back on E(TOWER_LEDGER), and then on V(gitea).
      - A platform that has a ledger in Gitea moves it with M(gitops.lifecycle.tower_ledger_migrate) first.
    type: str
    choices: [gitea, kubernetes]
    version_added: 1.1.0
  ledger_repo:
    description: The repository of the ledger in Gitea, which the first operation creates.
    type: str
    default: tower-operations
  platform:
    description:
      - The C(config) block of Tower's own Helm values, as it is. It fills in what the task leaves out.
      - It is read for C(giteaURL), C(giteaOrg), C(argoCDURL) and C(argoCDUsername), and at creation for C(chartRepo),
        C(argoCDDestination), C(argoCDProject), C(argoCDNamespace) and C(tenantNamespace).
    type: dict
  project:
    description: The Argo CD project. Left out, the one on record, or V(default).
    type: str
  app_namespace:
    description: The namespace of the Application object itself. Left out, the one on record, or Argo CD's own.
    type: str
"""

    INSTANCE = r"""
options:
  values:
    description:
      - The Helm values, as a mapping or as YAML text. Left out or blank, the present ones stay.
      - They are committed to git in clear, and compared by meaning, so an equal file keeps its comments.
    type: raw
  merge_values:
    description: Merge O(values) into the present ones, at every depth, and not in their place.
    type: bool
    default: false
  chart_repo:
    description:
      - The git repository of the shared chart. A create needs it, here or in O(platform).
      - Give its URL, or C(org/name) for one in Gitea, or a bare name for one in O(gitea_org).
    type: str
  chart_path:
    description: The chart's folder in that repository. At creation V(.).
    type: str
  chart_revision:
    description:
      The chart's commit, tag or branch, as text. A branch is followed. At creation, the current commit is pinned.
    type: raw
  destination:
    description: The cluster, by URL or name. At creation, Argo CD's own. An update or a delete refuses another.
    type: str
  namespace:
    description: The namespace of the tenant's objects. At creation V(tenants). Changing it takes a re-create.
    type: str
  gitea_clone_url:
    description: The base URL under which Argo CD reaches Gitea. At creation, the one that Gitea gives for itself.
    type: str
  repo_on_delete:
    description:
      - What a delete does with the tenant's repository, last of all. Left out, V(archive), or what the delete on
        record intends.
      - While there are leftovers, V(delete) only archives.
    type: str
    choices: [archive, delete, keep]
  reuse_data:
    description:
      - This is the same tenant as before, and takes back its repository, values, addons, Application and volumes.
      - Without it a new tenant inherits nothing. The archived repository is moved aside, and retained data refuses
        the create.
    type: bool
    default: false
  forget_leftovers:
    description:
      Drop leftovers and retained data from the record, for this destination, or with O(state=absent) for all.
    type: bool
    default: false
  must_exist:
    description: Only change an instance that is there, and never create one.
    type: bool
    default: false
  adopt:
    description: Take over an Application, a repository or objects that lack our mark, but never another Application's.
    type: bool
    default: false
  cluster_dead_for:
    description:
      - Delete only if the instance's cluster itself fails every try for this many seconds, and still fails just before
        the delete. It needs O(force).
      - The Application then goes without a cascade, and its objects are recorded as C(leftovers).
    type: int
    version_added: 1.1.0
  ignore_dependants:
    description: Delete an instance although others depend on it.
    type: bool
    default: false
"""
