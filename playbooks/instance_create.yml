---
- name: Create a tenant instance
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: "{{ instance_create_result | default({}) }}"
  tasks:
    - name: Create
      block:
        - name: Run the role
          ansible.builtin.import_role:
            name: gitops.lifecycle.instance_create
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
