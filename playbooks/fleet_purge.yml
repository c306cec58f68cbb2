---
- name: Delete the instances whose grace period is over
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: "{{ audit if audit.reason is defined else fleet | default({}) }}"
    job_outcomes: "{{ fleet.instances | default([]) }}"
  tasks:
    - name: Purge
      block:
        - name: Find those that are due
          gitops.lifecycle.tower_instance_info:
            code: null
          module_defaults:
            gitops.lifecycle.tower_instance_info: "{{ lookup('gitops.lifecycle.answers', 'tower_instance_info', prefix='instance_') }}"
          register: audit

        - name: Say which those are
          gitops.lifecycle.report:
            lines: ["Due for their delete: {{ audit.due | join(', ') or 'none' }}."]
          when: audit.reason is not defined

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
          when: audit.reason is not defined and audit.due | length > 0
          register: fleet
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
