---
- name: Restore a deleted instance from its archived values
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: "{{ restore_refusal or instance_create_result | default({}) }}"
    restore_refusal: >-
      {{ found if found.reason is defined else no_repository if found.repository_state | default('') == 'absent' else {} }}
    no_repository:
      reason: not_found
      msg: There is no repository of this instance, archived or not. Check the code, or create the instance.
      next_step: Check the code, or create the instance.
  tasks:
    - name: Restore
      block:
        - name: Look the instance up
          gitops.lifecycle.tower_instance_info:
            code: "{{ instance_code | string | trim }}"
          module_defaults:
            gitops.lifecycle.tower_instance_info: >-
              {{ lookup('gitops.lifecycle.answers', 'tower_instance_info', prefix='instance_') }}
          register: found

        - name: Create it as the same tenant
          ansible.builtin.import_role:
            name: gitops.lifecycle.instance_create
          vars:
            instance_create_fixed: "{{ {'reuse_data': true, 'suspended': instance_suspended | default(false, true) | bool} }}"
          when: restore_refusal | length == 0
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
