---
instance_delete_options: >-
  {{ {'force': true}
     | combine(lookup('gitops.lifecycle.answers', 'tower_instance', prefix='instance_'), instance_delete_fixed | default({})) }}
instance_delete_steps: >-
  {{ [instance_delete_started, instance_delete_waited, instance_delete_forced] | reject('skipped') | list }}
instance_delete_is_to_be_forced: >-
  {{ instance_delete_options.force | bool and instance_delete_waited.reason | default('') in ['stalled', 'leftovers_present'] }}
