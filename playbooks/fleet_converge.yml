---
- name: Converge a list of instances
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: "{{ fleet | default({}) }}"
    job_outcomes: "{{ fleet.instances | default([]) }}"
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
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
