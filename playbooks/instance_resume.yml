---
- name: Start a suspended tenant instance again, and take back its delete
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: "{{ resumed | default({}) }}"
  tasks:
    - name: Resume
      block:
        - name: Start what ran, and wait for it
          gitops.lifecycle.tower_instance:
            state: present
            must_exist: true
            suspended: false
          module_defaults:
            gitops.lifecycle.tower_instance: >-
              {{ {'merge_values': true} | combine(lookup('gitops.lifecycle.answers', 'tower_instance', prefix='instance_')) }}
          register: resumed
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
