---
argument_specs:
  main:
    short_description: Create or change a tenant instance
    description:
      - Each option of M(gitops.lifecycle.tower_instance) is read from the variable C(instance_<option>); a blank one is left out.
      - The result is in C(instance_create_result).
    options:
      instance_code:
        description: The instance's code.
        type: raw
        required: true
      instance_gitea_org:
        description: The Gitea organisation. If unset, it is read from C(GITEA_ORG).
        type: str
      instance_platform:
        description: The C(config) block of Tower's own Helm values.
        type: raw
      instance_values:
        description: The Helm values, as a mapping or as YAML text. If unset, the present ones are kept.
        type: raw
      instance_chart_repo:
        description: The chart's repository.
        type: str
      instance_destination:
        description: The cluster, by URL or name.
        type: str
      instance_namespace:
        description: The namespace of the tenant's objects.
        type: str
      instance_project:
        description: The Argo CD project.
        type: str
      instance_if_deleting:
        description: V(wait) unless given, or V(fail).
        type: str
      instance_reuse_data:
        description: This is the same tenant as before.
        type: raw
      instance_stall_timeout:
        description: The seconds without progress after which a wait has stalled.
        type: raw
