---
- name: Verify
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Look the instance up
      gitops.lifecycle.tower_instance_info:
        code: molecule-create
      register: found

    - name: Check it
      ansible.builtin.assert:
        that:
          - found.health == 'Healthy'
          - found.synced_commit == found.commit
