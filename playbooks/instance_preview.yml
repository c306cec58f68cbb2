---
- name: Show what a change of a tenant instance would do in the cluster
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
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
          when: previewed.changes | length > 0
      rescue:
        - name: Fail
          ansible.builtin.import_tasks: tasks/fail.yml
      always:
        - name: Publish the outcome
          ansible.builtin.import_tasks: tasks/publish.yml
          vars:
            job_outcome: "{{ previewed | default({}) | combine({'code': instance_code | default('')}) }}"
