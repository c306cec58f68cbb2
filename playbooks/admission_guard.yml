---
- name: Have Kubernetes hold the create gate against every tool
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: "{{ admission_guard_result | default({}) }}"
    job_outcomes: []
  tasks:
    - name: Install
      block:
        - name: Run the role
          ansible.builtin.import_role:
            name: gitops.lifecycle.admission_guard
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
