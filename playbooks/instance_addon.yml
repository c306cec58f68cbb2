---
- name: Add, configure or remove an addon
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: "{{ applied | default({}) }}"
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
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
