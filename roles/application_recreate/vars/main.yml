---
application_recreate_options: >-
  {{ {'force': true, 'if_deleting': 'wait', 'reuse_data': true}
     | combine(lookup('gitops.lifecycle.answers', 'argocd_application', prefix='application_')) }}
application_recreate_old: "{{ application_recreate_found.reason is not defined and application_recreate_found.application or {} }}"
# The new definition may name another project than the old Application is in.
application_recreate_target:
  state: absent
  name: "{{ application_recreate_old.name }}"
  app_namespace: "{{ application_recreate_old.app_namespace }}"
  project: "{{ application_recreate_old.project }}"
  uid: "{{ application_recreate_found.replaces }}"
  definition: null
  spec: null
application_recreate_is_to_be_forced: >-
  {{ application_recreate_options.force | bool
     and application_recreate_waited.reason | default('') in ['stalled', 'leftovers_present'] }}
# The last step before the create.
application_recreate_last: >-
  {{ [application_recreate_found, application_recreate_waited, application_recreate_forced] | reject('skipped') | list | last }}
