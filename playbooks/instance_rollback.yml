---
- name: Bring back the earlier values, addons and chart of a tenant instance
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: "{{ restored | default({}) }}"
  tasks:
    - name: Roll back
      block:
        - name: Commit the earlier state, and wait for it
          gitops.lifecycle.tower_instance:
            state: present
            must_exist: true
          module_defaults:
            gitops.lifecycle.tower_instance: >-
              {{ {'rollback_to': 'previous'} | combine(lookup('gitops.lifecycle.answers', 'tower_instance', prefix='instance_')) }}
          register: restored
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
