---
instance_recreate_options: >-
  {{ {'reuse_data': true} | combine(lookup('gitops.lifecycle.answers', 'tower_instance', prefix='instance_')) }}
instance_recreate_last: "{{ instance_recreate_found.last_operation or {} }}"
instance_recreate_stays: >-
  {{ instance_recreate_options.namespace | default(instance_recreate_found.settings.namespace) == instance_recreate_found.settings.namespace
     and instance_recreate_options.destination | default(instance_recreate_found.settings.destination)
     == instance_recreate_found.settings.destination }}
# A re-create that was cut off while it created must not delete what it had made.
instance_recreate_resumes: >-
  {{ instance_recreate_last.replaces | default(none) is string
     and (instance_recreate_found.uid is none or instance_recreate_stays)
     and (instance_recreate_last.status == 'running'
          or (instance_recreate_last.error or {}).reason | default('') in ['lease_lost', 'unreachable']) }}
