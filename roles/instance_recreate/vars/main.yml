---
instance_recreate_options: >-
  {{ {'reuse_data': true} | combine(lookup('gitops.lifecycle.answers', 'tower_instance', prefix='instance_')) }}
