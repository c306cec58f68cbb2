---
- name: Re-create an Argo CD Application
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Re-create
      block:
        - name: Run the role
          ansible.builtin.import_role:
            name: gitops.lifecycle.application_recreate
      rescue:
        - name: Fail
          ansible.builtin.import_tasks: tasks/fail.yml
      always:
        - name: Publish the outcome
          ansible.builtin.import_tasks: tasks/publish.yml
          vars:
            job_outcome: >-
              {{ application_recreate_result | default({})
                 | combine({'name': application_recreate_result.application.name | default(application_name | default('Application'))}) }}
