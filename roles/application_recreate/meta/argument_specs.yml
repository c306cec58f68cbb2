---
argument_specs:
  main:
    short_description: Re-create an Argo CD Application
    description:
      - It needs the whole new Application. The old one's volumes are kept, and taken back.
      - Each option of M(gitops.lifecycle.argocd_application) is read from the variable C(application_<option>).
      - The result is in C(application_recreate_result), with the delete's C(forced), C(deleted), C(leftovers) and C(retained).
    options:
      application_name:
        description: The Application's name, unless the definition has it.
        type: str
      application_definition:
        description: The whole manifest, as a mapping or as YAML text.
        type: raw
      application_spec:
        description: The spec, instead of a definition.
        type: raw
      application_uid:
        description: The uid of the Application to replace. With it, a second run changes nothing.
        type: str
      application_keep_volumes:
        description: Keep the chart's own volumes too. On unless given.
        type: raw
      application_force:
        description: Force a delete that has stalled. On unless given.
        type: raw
      application_stall_timeout:
        description: The seconds without progress after which a wait has stalled.
        type: raw
      application_remove_finalizers:
        description: Other controllers' finalizers that force may remove.
        type: raw
