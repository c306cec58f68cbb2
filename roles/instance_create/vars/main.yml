---
instance_create_options: >-
  {{ {'if_deleting': 'wait'}
     | combine(lookup('gitops.lifecycle.answers', 'tower_instance', prefix='instance_'), instance_create_fixed | default({})) }}
