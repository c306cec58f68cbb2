---
- name: Converge a list of instances
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Converge
      vars:
        assertion_reason: "{{ fleet.reason }}"
      block:
        - name: Create, change and delete what fleet_instances lists
          gitops.lifecycle.tower_fleet:
          module_defaults:
            gitops.lifecycle.tower_fleet: >-
              {{ lookup('gitops.lifecycle.answers', 'tower_fleet', prefix='instance_')
                 | combine(lookup('gitops.lifecycle.answers', 'tower_fleet', prefix='fleet_')) }}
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
