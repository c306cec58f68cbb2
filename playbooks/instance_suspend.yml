---
- name: Stop a tenant instance, and keep its data
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: "{{ suspended | default({}) }}"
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
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
