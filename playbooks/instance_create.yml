---
- name: Create a tenant instance
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  tasks:
    - name: Create
      block:
        - name: Run the role
          ansible.builtin.import_role:
            name: gitops.lifecycle.instance_create
      rescue:
        - name: Fail
          ansible.builtin.import_tasks: tasks/fail.yml
      always:
        - name: Publish the outcome
          ansible.builtin.import_tasks: tasks/publish.yml
          vars:
            job_outcome: "{{ instance_create_result | default({}) | combine({'code': instance_code | default('')}) }}"
