---
- name: Check that the create will work, before anything is deleted
  gitops.lifecycle.tower_instance:
    state: present
    preflight: true
  module_defaults:
    gitops.lifecycle.tower_instance: "{{ instance_recreate_options }}"
  register: instance_recreate_checked

- name: Delete, wait for the cascade, and force if it stalls
  ansible.builtin.include_role:
    name: gitops.lifecycle.instance_delete
  vars:
    # Destination, project and app_namespace say where the new one goes. The ledger knows where the old one is.
    instance_delete_fixed: >-
      {{ instance_recreate_checked.delete_with
         | combine({'uid': instance_recreate_checked.replaces, 'wait': true, 'destination': none, 'project': none, 'app_namespace': none}) }}
  when: instance_recreate_checked.reason is not defined and instance_recreate_checked.replaces is string

- name: Only then create
  ansible.builtin.include_role:
    name: gitops.lifecycle.instance_create
  vars:
    instance_create_fixed: >-
      {{ {'uid': instance_recreate_checked.replaces, 'reuse_data': instance_recreate_options.reuse_data} }}
  when:
    - instance_recreate_checked.reason is not defined
    - instance_recreate_checked.replaces is not string or instance_delete_result.reason is not defined
