---
- name: Make Gitea and Argo CD ready for the first instance
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Bootstrap
      block:
        - name: Run the role
          ansible.builtin.import_role:
            name: gitops.lifecycle.platform_bootstrap
      rescue:
        - name: Fail
          ansible.builtin.import_tasks: tasks/fail.yml
      always:
        - name: Publish the outcome
          ansible.builtin.import_tasks: tasks/publish.yml
          vars:
            outcomes: []
