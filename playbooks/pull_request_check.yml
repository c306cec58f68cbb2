---
# For any CI. It reads each option of argocd_impact as pull_request_<option>, and writes pull_request_report if given.
- name: Check what a pull request would do in the cluster
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: "{{ checked | default({}) }}"
    job_name: "{{ pull_request_revision | default('revision') | string }}"
  tasks:
    - name: Check
      block:
        - name: Compare the merge with the cluster
          gitops.lifecycle.argocd_impact:
            repo: "{{ pull_request_repo | default(omit) }}"
          module_defaults:
            gitops.lifecycle.argocd_impact: "{{ lookup('gitops.lifecycle.answers', 'argocd_impact', prefix='pull_request_') }}"
          check_mode: false
          register: checked
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: Print what would change
      gitops.lifecycle.report:
        lines: "{{ checked.changes | gitops.lifecycle.table(['action', 'application', 'kind', 'namespace', 'name', 'note']) }}"
      when: checked.changes | default([]) | length > 0

    - name: Write the report
      ansible.builtin.copy:
        content: "{{ checked.markdown | default('The check has failed. Its log says why.') }}\n"
        dest: "{{ pull_request_report }}"
        mode: "0644"
      when: pull_request_report | default('') | length > 0

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
