---
- name: Restore a deleted instance from its archived values
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  tasks:
    - name: Restore
      vars:
        assertion_reason: not_found
      block:
        - name: Look the instance up
          gitops.lifecycle.tower_instance_info:
          module_defaults:
            gitops.lifecycle.tower_instance_info: >-
              {{ lookup('gitops.lifecycle.answers', 'tower_instance_info', prefix='instance_') }}
          register: found

        - name: Refuse when there is nothing to restore from
          ansible.builtin.assert:
            that: found.repository_state | default('absent') != 'absent'
            fail_msg: There is no repository of this instance, archived or not.
            quiet: true

        - name: Create it as the same tenant
          ansible.builtin.import_role:
            name: gitops.lifecycle.instance_create
          vars:
            instance_create_fixed: {reuse_data: true}
      rescue:
        - name: Fail
          ansible.builtin.import_tasks: tasks/fail.yml
      always:
        - name: Publish the outcome
          ansible.builtin.import_tasks: tasks/publish.yml
          vars:
            job_outcome: "{{ instance_create_result | default({}) | combine({'code': instance_code | default('')}) }}"
