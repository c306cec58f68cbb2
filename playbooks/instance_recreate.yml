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
      always:
        - name: Publish the outcome
          ansible.builtin.import_tasks: tasks/publish.yml
          vars:
            outcomes:
              - >-
                {{ instance_delete_result | default({})
                   | combine(instance_create_result | default({}), {'code': instance_code | default('')}) }}
