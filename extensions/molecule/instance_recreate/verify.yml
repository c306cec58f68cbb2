---
- name: Verify
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Look the instance up
      gitops.lifecycle.tower_instance_info:
        code: molecule-recreate
      register: found

    - name: Check it
      ansible.builtin.assert:
        that:
          - found.health == 'Healthy'
          - found.last_operation.replaces not in [none, found.uid]
