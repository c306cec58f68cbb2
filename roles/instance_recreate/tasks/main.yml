---
- name: Check that the create will work, before anything is deleted
  gitops.lifecycle.tower_instance:
    state: present
    preflight: true
  module_defaults:
    gitops.lifecycle.tower_instance: "{{ instance_recreate_options }}"

- name: Look the instance up
  gitops.lifecycle.tower_instance_info:
  module_defaults:
    gitops.lifecycle.tower_instance_info: "{{ lookup('gitops.lifecycle.answers', 'tower_instance_info', prefix='instance_') }}"
  register: instance_recreate_found

- name: Settle which incarnation is replaced
  ansible.builtin.set_fact:
    instance_recreate_replaced:
      uid: >-
        {{ instance_recreate_options.uid | default('')
           or (instance_recreate_last.replaces if instance_recreate_resumes else '')
           or instance_recreate_found.uid or instance_recreate_last.uid | default('') or '' }}

- name: Delete, wait for the cascade, and force if it stalls
  ansible.builtin.include_role:
    name: gitops.lifecycle.instance_delete
  vars:
    instance_delete_fixed:
      uid: "{{ instance_recreate_replaced.uid }}"
      wait: true
      repo_on_delete: archive
      # These say where the new one goes. The ledger knows where the old one is.
      destination: null
      project: null
      app_namespace: null
  when: instance_recreate_replaced.uid | length > 0

- name: Only then create
  ansible.builtin.include_role:
    name: gitops.lifecycle.instance_create
  vars:
    instance_create_fixed: >-
      {{ {'uid': instance_recreate_replaced.uid or none, 'reuse_data': instance_recreate_options.reuse_data} }}
