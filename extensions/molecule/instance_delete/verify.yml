---
- name: Verify
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Look the instance up
      gitops.lifecycle.tower_instance_info:
        code: molecule-delete
      register: found

    - name: Check it
      ansible.builtin.assert:
        that:
          - found.state == 'absent'
          - found.repository_state == 'archived'
          - found.last_operation.status == 'succeeded'
