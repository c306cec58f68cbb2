"""Options of the modules that call Argo CD."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
requirements: [requests, PyYAML]
options:
  argocd_url:
    description:
      Argo CD's URL, or C(host:port) for HTTPS. If unset, it is read from E(ARGOCD_SERVER). An empty variable counts as
      unset.
    type: str
  argocd_context:
    description:
      - Take the server and the token from a login of the C(argocd) CLI, such as one through SSO.
      - Give the context's name, or V(current). The CLI's own variables, such as E(ARGOCD_CONFIG_DIR), find its file.
    type: str
    version_added: 1.1.0
  argocd_token:
    description: An API key or a session token. If unset, it is read from E(ARGOCD_AUTH_TOKEN).
    type: str
  argocd_username:
    description: The account to log in with. If unset, it is read from E(ARGOCD_AUTH_USERNAME).
    type: str
  argocd_password:
    description:
      - That account's password. If unset, it is read from E(ARGOCD_AUTH_PASSWORD), then E(ARGOCD_PASSWORD).
      - A task logs in once, which takes up to a second. M(gitops.lifecycle.argocd_login) does so once for a play.
    type: str
  argocd_validate_certs:
    description: Verify Argo CD's certificate. Defaults to V(true), unless E(ARGOCD_INSECURE) is true.
    type: bool
  argocd_ca_cert:
    description: The file of a private CA. If unset, it is read from E(ARGOCD_CA_CERT).
    type: path
  argocd_client_cert:
    description: The file of a client certificate. If unset, it is read from E(ARGOCD_CLIENT_CERT).
    type: path
  argocd_client_key:
    description: The file of that certificate's key. If unset, it is read from E(ARGOCD_CLIENT_KEY).
    type: path
  argocd_headers:
    description: Further headers for each request, such as those that an access proxy wants.
    type: dict
"""

    CHANGING = r"""
options:
  preview:
    description:
      - Change nothing, and return in C(changes) what would be created, changed and deleted in the cluster. With no
        change given, that is the drift.
      - Also in check mode, it makes a temporary Application, and for a change in git a commit on no branch.
    type: bool
    default: false
    version_added: 1.1.0
  on_failure:
    description:
      - With V(rollback), an update that fails or stalls is undone, and the old state is awaited. The task still fails.
      - It never deletes a volume, and never overwrites what someone has changed meanwhile.
    type: str
    choices: [keep, rollback]
    default: keep
    version_added: 1.1.0
"""

    DIAGNOSE = r"""
options:
  diagnose:
    description:
      Return in C(troubles) the events of each unhealthy object, and the end of its pods' logs. That is at most 10
      objects with 5 events each, and 3 pods.
    type: bool
    default: false
    version_added: 1.1.0
  log_lines:
    description: How many lines of each log, at most 200. Logs need the right C(logs, get). V(0) reads none.
    type: int
    default: 20
    version_added: 1.1.0
"""

    TOKEN = r"""
options:
  name:
    description: What the token is for, in letters, digits, C(-) and C(_). There is one token for each name.
    type: str
    required: true
  expires_in:
    description: The token's life in seconds, up to 100 years. V(0) is for ever. Changing this rotates the token.
    type: int
    default: 0
  renew_before:
    description: Rotate it when it has no more than this many seconds left.
    type: int
    default: 0
  renew_after:
    description: Rotate it when it is this many seconds old.
    type: int
  rotate:
    description: Rotate it in any case, as after a leak, or when it was lost.
    type: bool
    default: false
"""

    DECLARED = r"""
options:
  name:
    description: The name. With O(definition) it is needed only to pick one of several documents.
    type: str
  definition:
    description: A whole manifest, as a mapping or as YAML text. The other options win over it.
    type: raw
  spec:
    description:
      - The spec as Argo CD spells it, as a mapping or as YAML text. If unset, the present one is kept.
      - A field that is removed here is removed on the server. One that the server would drop is refused.
    type: raw
  labels:
    description: Labels to set. Those of others stay, and V(null) removes one.
    type: dict
  annotations:
    description: Annotations to set. Those of others stay, and V(null) removes one.
    type: dict
  finalizers:
    description: Finalizers to set. Argo CD's resources finalizer goes unless it is listed; all others stay.
    type: list
    elements: str
  ignore_fields:
    description:
      - Paths that belong to another writer, such as Image Updater. They are set at creation, and then left alone.
      - Write C(spec.source.helm.parameters), C(spec.sources[*].targetRevision) or a JSON pointer.
    type: list
    elements: str
    default: []
"""

    PLACE = r"""
options:
  project:
    description:
      - The Argo CD project. Without it, V(default) is tried first, then any that the credentials can see.
      - Credentials that are scoped to a project need it, to tell "not found" from "forbidden".
    type: str
  app_namespace:
    description: The namespace of the Application object itself. Defaults to Argo CD's own.
    type: str
"""

    WAIT_FOR = r"""
options:
  wait_for:
    description: How ready the Application must be, always for the present spec and commit.
    type: str
    choices: [synced, healthy]
    default: healthy
"""

    IF_FROZEN = r"""
options:
  if_frozen:
    description:
      - What to do when a sync window keeps auto-sync from deploying. A task with nothing to deploy is not affected.
      - V(fail) ends with the reason C(sync_window), before anything is written. V(wait) goes on once the window allows
        a sync. V(override) deploys by a manual sync, if the window has C(manualSync).
      - With O(wait=false), a change is stored for auto-sync, with a warning.
    type: str
    choices: [fail, wait, override]
    default: fail
    version_added: 1.1.0
"""

    ROTATING = r"""
options:
  rotate_secrets:
    description:
      - Keys that this task may change, each as C(<Secret>/<key>), although they are generated.
      - An instance renders them anew, and then keeps the new ones. Each run that has this option does so.
      - Elsewhere it only lifts the refusal. Nothing tells the application or its database of the new password.
    type: list
    elements: str
    default: []
    version_added: 2.0.0
"""

    DELETING = r"""
options:
  delete_first:
    description:
      - Objects to delete and await before the cascade starts, while the controller that clears their finalizers still
        runs.
      - Each entry is C(Kind), C(Kind.group) or C(label=value). Auto-sync is paused first.
    type: list
    elements: str
  delete_volumes:
    description:
      - Let a change take a volume. Without it, the change keeps the volume or is refused. Defaults to V(false).
      - A delete also takes a StatefulSet's claims, and a Namespace whose contents Argo CD does not show. It removes the
        chart's own claims whatever this says; O(keep_volumes) keeps those.
      - Once the Application has gone, it removes the data that the ledger has on record as retained.
    type: bool
  keep_volumes:
    description:
      - A delete keeps the chart's own claims too, and the claims and Secrets that an operator's object or a StatefulSet
        owns. It lists them in C(retained). Passwords stay with any volume.
      - The same tenant takes them back. It cannot be combined with O(delete_volumes).
      - Defaults to V(true) in a re-create, which is a delete with C(reuse_data), and otherwise to V(false).
    type: bool
    version_added: 1.1.0
  already_stalled:
    description:
      - Set this if an earlier task has seen the delete stall. It then counts as stalled after 10 seconds.
      - A cascade that O(remove_finalizers) has freed still gets the whole O(stall_timeout).
    type: bool
    default: false
  delete_shared_namespace:
    description: Allow a cascade to delete a Namespace to which another Application deploys. Defaults to V(false).
    type: bool
  protected:
    description:
      - With V(true), deletes are refused from then on, until one sets V(false). If unset, nothing changes.
      - On a delete, V(false) also allows it to delete protected child Applications.
    type: bool
"""
