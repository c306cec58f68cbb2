---
- name: Stop a tenant instance, and keep its data
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  tasks:
    - name: Suspend
      block:
        - name: Stop its workloads
          gitops.lifecycle.tower_instance:
            state: present
            must_exist: true
            suspended: true
          module_defaults:
            gitops.lifecycle.tower_instance: >-
              {{ {'merge_values': true} | combine(lookup('gitops.lifecycle.answers', 'tower_instance', prefix='instance_')) }}
          register: suspended
      rescue:
        - name: Fail
          ansible.builtin.import_tasks: tasks/fail.yml
      always:
        - name: Publish the outcome
          ansible.builtin.import_tasks: tasks/publish.yml
          vars:
            job_outcome: "{{ suspended | default({}) | combine({'code': instance_code | default('')}) }}"
