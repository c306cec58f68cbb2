---
argument_specs:
  main:
    short_description: Delete a tenant instance
    description:
      - Each option of M(gitops.lifecycle.tower_instance) is read from the variable C(instance_<option>); a blank one is left out.
      - The result is in C(instance_delete_result).
    options:
      instance_code:
        description: The instance's code.
        type: raw
        required: true
      instance_gitea_org:
        description: The Gitea organisation. If unset, it is read from C(GITEA_ORG).
        type: str
      instance_uid:
        description: The uid of the Application to delete. Defaults to the one that is there when the role starts.
        type: str
      instance_keep_volumes:
        description: Keep the chart's own volumes too. Defaults to V(false).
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
      instance_repo_on_delete:
        description: V(archive) unless given, V(delete) or V(keep).
        type: str
