---
argument_specs:
  main:
    short_description: Re-create a tenant instance
    description:
      - It keeps the whole Application, and the values and addons that are not given anew. Run again after a kill, it resumes.
      - Each option of M(gitops.lifecycle.tower_instance) is read from the variable C(instance_<option>); a blank one is left out.
      - The results are in C(instance_delete_result) and C(instance_create_result).
    options:
      instance_code:
        description: The instance's code.
        type: raw
        required: true
      instance_gitea_org:
        description: The Gitea organisation. If unset, it is read from C(GITEA_ORG).
        type: str
      instance_uid:
        description: The uid of the Application to replace. With it, a second run changes nothing.
        type: str
      instance_values:
        description: The Helm values, as a mapping or as YAML text. If unset, the present ones are kept.
        type: raw
      instance_destination:
        description: The cluster, by URL or name.
        type: str
      instance_namespace:
        description: The namespace of the tenant's objects.
        type: str
      instance_keep_volumes:
        description: Keep the chart's own volumes too. On unless given.
        type: raw
      instance_force:
        description: Force a delete that has stalled. On unless given.
        type: raw
      instance_stall_timeout:
        description: The seconds without progress after which a wait has stalled.
        type: raw
      instance_remove_finalizers:
        description: Other controllers' finalizers that force may remove.
        type: raw
