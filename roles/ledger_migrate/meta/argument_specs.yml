---
argument_specs:
  main:
    short_description: Move the ledger to its own namespace in Kubernetes
    description:
      - Each option of M(gitops.lifecycle.tower_ledger_migrate) is read from the variable C(instance_<option>).
      - The result is in C(ledger_migrate_result).
    options:
      instance_gitea_org:
        description: The Gitea organisation. If unset, it is read from C(GITEA_ORG).
        type: str
      instance_ledger_namespace:
        description: The namespace that gets the records. Defaults to V(gitops-lifecycle).
        type: str
