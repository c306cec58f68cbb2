---
- name: Check that a tenant instance could be created again, and change nothing
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: "{{ checked | default({}) }}"
  tasks:
    - name: Check
      block:
        - name: Check the values, the chart, the rights and the sync windows
          gitops.lifecycle.tower_instance:
            state: present
            preflight: true
            reuse_data: true
          module_defaults:
            gitops.lifecycle.tower_instance: "{{ lookup('gitops.lifecycle.answers', 'tower_instance', prefix='instance_') }}"
          register: checked
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
