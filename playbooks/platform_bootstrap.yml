---
- name: Make Gitea and Argo CD ready for the first instance
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: >-
      {{ (query('ansible.builtin.vars', *job_steps | map('regex_replace', '^', 'platform_bootstrap_'), default={})
          | selectattr('reason', 'defined') | list + [{}]) | first }}
    job_steps: [organisation, ledger, archived, webhook, credential, made_project]
    job_outcomes: []
  tasks:
    - name: Bootstrap
      block:
        - name: Run the role
          ansible.builtin.import_role:
            name: gitops.lifecycle.platform_bootstrap
          when: gitops_lifecycle_result.reason is not defined
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
