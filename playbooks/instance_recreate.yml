---
- name: Re-create a tenant instance
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: >-
      {{ instance_recreate_checked if instance_recreate_checked.reason is defined
         else job_delete | combine(instance_create_result | default({}),
                                   job_delete | dict2items | selectattr('key', 'in', ['deleted', 'retained']) | items2dict) }}
    job_delete: "{{ instance_delete_result | default({}) }}"
  tasks:
    - name: Re-create
      block:
        - name: Run the role
          ansible.builtin.import_role:
            name: gitops.lifecycle.instance_recreate
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
