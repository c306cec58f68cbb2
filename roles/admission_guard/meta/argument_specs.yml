---
argument_specs:
  main:
    short_description: Have Kubernetes hold the create gate against every tool
    description:
      - Run it with an administrator's credentials for the cluster that Argo CD runs on.
      - Each option of M(gitops.lifecycle.argocd_admission_guard) is read from the variable C(admission_guard_<option>).
    options:
      admission_guard_state:
        description: V(present), unless given, or V(absent).
        type: str
      admission_guard_mode:
        description: V(enforce), unless given, or V(warn).
        type: str
