---
- name: Set AWX up for this repository
  hosts: localhost
  connection: local
  gather_facts: false
  vars_files:
    - vars/awx.yml
  tasks:
    - name: Create the credential type, the inventories, the job templates and the workflow
      ansible.builtin.import_tasks: tasks/awx.yml
