---
- name: Move the ledger to its own namespace in Kubernetes
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Run it, and publish a failure
      block:
        - name: Run the role
          ansible.builtin.import_role:
            name: gitops.lifecycle.ledger_migrate
      rescue:
        - name: Fail
          ansible.builtin.import_tasks: tasks/fail.yml
      always:
        - name: Publish the outcome
          ansible.builtin.import_tasks: tasks/publish.yml
          vars:
            outcomes: []
