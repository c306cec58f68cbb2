"""Options of the modules that use a ledger."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  ledger_namespace:
    description:
      The namespace of the ledger in Kubernetes. Defaults to V(gitops-lifecycle).
      For instances, E(TOWER_LEDGER_NAMESPACE) comes first.
    type: str
    version_added: 1.1.0
  ledger_kubeconfig:
    description:
      - The path of a kubeconfig for the ledger in Kubernetes, or its content as a mapping.
      - If unset, it is read from the C(K8S_AUTH_*) variables, E(KUBECONFIG), C(~/.kube/config), and the pod's own
        account.
    type: raw
    version_added: 1.1.0
  ledger_context:
    description: That kubeconfig's context. If unset, it is read from E(K8S_AUTH_CONTEXT).
    type: str
    version_added: 1.1.0
"""

    PLAIN = r"""
options:
  ledger:
    description:
      - Where the Application's record and lease are. By default it has neither.
      - V(kubernetes) needs the Python package C(kubernetes).
    type: str
    choices: [kubernetes]
    version_added: 1.1.0
"""

    MANUAL = r"""
options:
  ledger:
    description:
      - The ledger that the Application belongs to. The task then takes its turn with other jobs, and is logged.
      - Without this option, or for an Application that has no ledger, there is no lock.
    type: str
    choices: [gitea, kubernetes]
    version_added: 1.1.0
  gitea_org:
    description: For an instance with O(ledger), its organisation. If unset, it is read from E(GITEA_ORG).
    type: str
    version_added: 1.1.0
  ledger_repo:
    description: The repository of the ledger in Gitea.
    type: str
    default: tower-operations
    version_added: 1.1.0
"""

    LEASING = r"""
options:
  lease_ttl:
    description:
      How many seconds, at least 10, the lock of a killed job lasts. A running job renews its lock.
    type: int
    default: 120
  actor:
    description: Who is recorded in the ledger. Defaults to AWX's user and job, or else the local account.
    type: dict
    suboptions:
      user:
        description: A person or a system.
        type: str
      job:
        description: The id of the AWX job.
        type: str
"""
