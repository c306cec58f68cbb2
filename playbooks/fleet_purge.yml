---
- name: Delete the instances whose grace period is over
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Purge
      vars:
        assertion_reason: "{{ fleet.reason }}"
      block:
        - name: Find those that are due
          gitops.lifecycle.tower_instance_info:
            code: null
          module_defaults:
            gitops.lifecycle.tower_instance_info: "{{ lookup('gitops.lifecycle.answers', 'tower_instance_info', prefix='instance_') }}"
          register: audit

        - name: Delete each that is still due, with the options on its record
          gitops.lifecycle.tower_fleet:
            instances: "{{ ['code'] | product(audit.due) | map('list') | batch(1) | map('items2dict', key_name=0, value_name=1) | list }}"
            state: absent
            if_due: true
            delete_after: null
          module_defaults:
            gitops.lifecycle.tower_fleet: >-
              {{ lookup('gitops.lifecycle.answers', 'tower_fleet', prefix='instance_')
                 | combine(lookup('gitops.lifecycle.answers', 'tower_fleet', prefix='fleet_')) }}
          when: audit.due | length > 0
          register: fleet
          failed_when: fleet is failed and fleet.instances | default([]) | select('failed') | list | length == 0

        - name: Check the instances
          ansible.builtin.import_tasks: tasks/require_fleet.yml
      rescue:
        - name: Fail
          ansible.builtin.import_tasks: tasks/fail.yml
      always:
        - name: Publish the outcome
          ansible.builtin.import_tasks: tasks/publish.yml
          vars:
            outcomes: "{{ fleet.instances | default([]) }}"
