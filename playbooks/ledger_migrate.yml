---
- name: Move the ledger to its own namespace in Kubernetes
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: "{{ ledger_migrate_result | default({}) }}"
    job_outcomes: []
  tasks:
    - name: Move
      block:
        - name: Run the role
          ansible.builtin.import_role:
            name: gitops.lifecycle.ledger_migrate
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
