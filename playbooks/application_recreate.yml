---
- name: Re-create an Argo CD Application
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: "{{ application_recreate_result | default({}) }}"
    job_name: "{{ application_recreate_result.application.name | default(application_name | default('Application')) }}"
  tasks:
    - name: Re-create
      block:
        - name: Run the role
          ansible.builtin.import_role:
            name: gitops.lifecycle.application_recreate
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
