---
- name: Create the instance, once any delete of its code has ended
  gitops.lifecycle.tower_instance:
    state: present
  module_defaults:
    gitops.lifecycle.tower_instance: "{{ instance_create_options }}"
  register: instance_create_result
