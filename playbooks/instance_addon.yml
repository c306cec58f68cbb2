---
- name: Add, configure or remove an addon
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  tasks:
    - name: Apply
      block:
        - name: Commit the addon, and wait for it
          gitops.lifecycle.tower_addon:
          module_defaults:
            gitops.lifecycle.tower_addon: >-
              {{ lookup('gitops.lifecycle.answers', 'tower_addon', prefix='instance_')
                 | combine({'name': none, 'state': none}, lookup('gitops.lifecycle.answers', 'tower_addon', prefix='addon_')) }}
          register: applied
      rescue:
        - name: Fail
          ansible.builtin.import_tasks: tasks/fail.yml
      always:
        - name: Publish the outcome
          ansible.builtin.import_tasks: tasks/publish.yml
          vars:
            job_outcome: "{{ applied | default({}) | combine({'code': instance_code | default('')}) }}"
