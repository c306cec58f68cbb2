---
- name: Converge a list of instances
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Converge
      block:
        - name: Create, change and delete what fleet_instances lists
          gitops.lifecycle.tower_fleet:
          module_defaults:
            gitops.lifecycle.tower_fleet: >-
              {{ lookup('gitops.lifecycle.answers', 'tower_fleet', prefix='instance_')
                 | combine(lookup('gitops.lifecycle.answers', 'tower_fleet', prefix='fleet_')) }}
          register: fleet
      rescue:
        - name: Fail
          ansible.builtin.import_tasks: tasks/fail.yml
      always:
        - name: Publish the outcome
          ansible.builtin.import_tasks: tasks/publish.yml
          vars:
            outcomes: "{{ fleet.instances | default([]) }}"
