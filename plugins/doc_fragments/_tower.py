"""Options of the modules that manage tenant instances."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  gitea_org:
    description:
      - The organisation that holds the tenants' repositories and the ledger. If unset, it is read from E(GITEA_ORG).
      - With the ledger in Kubernetes and values in another git repository, no Gitea is needed.
    type: str
  ledger:
    description:
      - Where the records and leases are. If unset, it is read from E(TOWER_LEDGER), and defaults to V(gitea).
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
    description: The Argo CD project. Defaults to the one in the ledger, or V(default).
    type: str
  app_namespace:
    description: The namespace of the Application object itself. Defaults to the one in the ledger, or Argo CD's own.
    type: str
"""

    LAYOUT = r"""
options:
  values_repo:
    description:
      - The URL of a git repository for the values, on any host, instead of C(tenant-<code>) in Gitea.
      - It needs the program C(git), 2.31 or later. Once the instance exists, this may be left out.
      - Here and in O(values_branch) and O(values_path), C({code}) stands for the instance's code.
    type: str
    version_added: 1.1.0
  values_branch:
    description: The branch of the values, as text. At creation it defaults to the repository's default.
    type: raw
    version_added: 1.1.0
  values_path:
    description:
      The file of the values, such as C(tenants/{code}/values.yaml). At creation it defaults to C(values.yaml).
    type: str
    version_added: 1.1.0
"""

    REVIEW = r"""
options:
  review:
    description:
      - Push a change of values or addons to a branch of its own. On Gitea it becomes a pull request, with the preview.
      - Until that is merged, the task fails with V(awaiting_approval). After that it waits for the rollout.
    type: bool
    default: false
    version_added: 1.1.0
"""

    INSTANCE = r"""
options:
  rollback_to:
    description:
      - Bring back the values, addons and chart of an earlier good operation, as a new commit. No volume is deleted.
      - Give V(previous), or that operation's commit or id from the log, as text. A second V(previous) changes nothing.
      - C(before:<id>) undoes exactly that update, and only if nothing has followed it.
    type: raw
    version_added: 1.1.0
  values:
    description:
      - The Helm values, as a mapping or as YAML text. If unset or blank, the present ones are kept.
      - They are committed to git in clear, with a warning for what looks like a secret. A change leaves the rest of
        the file as it is, or is refused.
    type: raw
  merge_values:
    description: Merge O(values) into the present ones, at every depth, instead of replacing them.
    type: bool
    default: false
  chart_repo:
    description:
      - The repository of the shared chart. A create needs it, here or in O(platform).
      - For git, give its URL, or C(org/name) for one in Gitea, or a bare name for one in O(gitea_org).
      - For a Helm repository, give its URL, and O(chart). For an OCI registry, give C(oci://host/path/chart), which
        needs Argo CD 3.1 or later.
    type: str
  chart:
    description: The chart's name in a Helm repository. Giving O(chart_path) switches back to git.
    type: str
    version_added: 1.1.0
  chart_path:
    description: The chart's folder in that repository. At creation it defaults to V(.).
    type: str
  chart_revision:
    description:
      - The chart's commit, tag, branch or version, as text. A branch or a range of versions is followed.
      - If unset at creation, the newest commit, version or digest is pinned.
    type: raw
  destination:
    description:
      The cluster, by URL or name. At creation it defaults to Argo CD's own. An update or a delete refuses another.
    type: str
  namespace:
    description:
      The namespace of the tenant's objects, such as C(tenant-{code}). At creation it defaults to V(tenants). Changing
      it needs a re-create.
    type: str
  own_namespace:
    description:
      - The Namespace belongs to the instance. A delete with C(delete_volumes) removes it last, with all that it holds.
      - Without that, it goes only if the project has C(orphanedResources), and Argo CD so shows that it has no volume.
      - While it is retained, a new tenant of that code is refused.
    type: bool
    version_added: 1.1.0
  keep_namespace:
    description: A delete retains the instance's own Namespace, for a restore. A re-create in the same place sets this.
    type: bool
    version_added: 1.1.0
  application:
    description:
      - Settings to merge into the Application, as a mapping or as YAML text, with C(labels), C(annotations) and
        C(spec). C(spec.source) is the chart's source. C({code}) stands for the instance's code.
      - Mappings are merged, null removes a key, and a list replaces all items but the collection's own. Other fields
        stay.
      - A setting that is unsafe, such as C(automated.prune), is refused.
    type: raw
    version_added: 1.1.0
  gitea_clone_url:
    description:
      The base URL under which Argo CD reaches Gitea. At creation it defaults to the one that Gitea gives for itself.
    type: str
  repo_on_delete:
    description:
      - What a delete does with the tenant's repository, last of all. Defaults to V(archive), or what an unfinished
        delete was told to do.
      - While there are leftovers, V(delete) only archives.
      - With O(values_repo), all but V(keep) remove the tenant's files in a commit. The repository itself stays.
    type: str
    choices: [archive, delete, keep]
  reuse_data:
    description:
      - This is the same tenant as before, and takes back its repository, values, addons, Application and volumes.
      - Without it a new tenant inherits nothing. The archived repository is moved aside, and retained data refuses
        the create.
      - For a delete it says that a create will follow. The delete then keeps the volumes, and stops if a
        C(values_repo) cannot save the Application.
    type: bool
    default: false
  forget_leftovers:
    description:
      Drop leftovers and retained data from the record, for this destination, or with O(state=absent) for all.
    type: bool
    default: false
  suspended:
    description:
      - V(true) stops its Deployments, StatefulSets and CronJobs, and keeps all data. C(still_running) lists the rest.
      - V(false) starts what ran before, and takes back a delete that is due later.
      - If unset, it stays as it is. A change of a suspended instance is checked and stored, and deployed at the resume.
    type: bool
    version_added: 2.0.0
  delete_after:
    description:
      - With O(state=absent), check the delete and suspend the instance now. It is due after this time, such as V(30d).
      - The delete's options go on record, and the playbook C(fleet_purge) carries it out.
    type: str
    version_added: 2.0.0
  if_due:
    description: With O(state=absent), delete it only if its grace period is over, with the options on record.
    type: bool
    default: false
    version_added: 2.0.0
  must_exist:
    description: Only change an instance that is there, and never create one.
    type: bool
    default: false
  adopt:
    description:
      - Take over an Application, a repository, files or objects that lack the ledger's mark, but never another
        Application's.
      - The layout is read from the Application. Inline values move to a file.
      - Go on although the project does not permit a new object, so that nothing shows whose that is.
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
