---
- name: Check that a tenant instance could be created again, and change nothing
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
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
        - name: Fail
          ansible.builtin.import_tasks: tasks/fail.yml
      always:
        - name: Publish the outcome
          ansible.builtin.import_tasks: tasks/publish.yml
          vars:
            job_outcome: "{{ checked | default({}) | combine({'code': instance_code | default('')}) }}"
