---
- name: Show what a change of a tenant instance would do in the cluster
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: "{{ previewed | default({}) }}"
  tasks:
    - name: Preview
      block:
        - name: Compare the change with the cluster
          gitops.lifecycle.tower_instance:
            state: present
            must_exist: true
            preview: true
          module_defaults:
            gitops.lifecycle.tower_instance: >-
              {{ {'merge_values': true} | combine(lookup('gitops.lifecycle.answers', 'tower_instance', prefix='instance_')) }}
          diff: true
          register: previewed

        - name: Print what would change
          gitops.lifecycle.report:
            lines: "{{ previewed.changes | gitops.lifecycle.table(['action', 'kind', 'namespace', 'name', 'note']) }}"
          when: previewed.changes | default([]) | length > 0
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
