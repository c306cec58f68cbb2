---
- name: Re-create a tenant instance
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  tasks:
    - name: Re-create
      block:
        - name: Run the role
          ansible.builtin.import_role:
            name: gitops.lifecycle.instance_recreate
      rescue:
        - name: Fail
          ansible.builtin.import_tasks: tasks/fail.yml
      always:
        - name: Publish the outcome
          ansible.builtin.import_tasks: tasks/publish.yml
          vars:
            job_outcome: >-
              {{ job_delete | combine(instance_create_result | default({}), {'code': instance_code | default('')},
                                   job_delete | dict2items | selectattr('key', 'in', ['deleted', 'retained']) | items2dict) }}
            job_delete: "{{ instance_delete_result | default({}) }}"
