---
- name: Start a suspended tenant instance again, and take back its delete
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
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
        - name: Fail
          ansible.builtin.import_tasks: tasks/fail.yml
      always:
        - name: Publish the outcome
          ansible.builtin.import_tasks: tasks/publish.yml
          vars:
            job_outcome: "{{ resumed | default({}) | combine({'code': instance_code | default('')}) }}"
