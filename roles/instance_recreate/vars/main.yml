---
instance_recreate_options: >-
  {{ {'reuse_data': true} | combine(lookup('gitops.lifecycle.answers', 'tower_instance', prefix='instance_')) }}
instance_recreate_last: "{{ instance_recreate_found.last_operation or {} }}"
# A re-create that was cut off while it created must not delete what it had made.
instance_recreate_resumes: >-
  {{ instance_recreate_last.replaces | default(none) is string
     and (instance_recreate_last.status == 'running'
          or (instance_recreate_last.error or {}).reason | default('') in ['lease_lost', 'unreachable']) }}
