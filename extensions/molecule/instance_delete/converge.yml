---
- name: Converge
  hosts: localhost
  connection: local
  gather_facts: false
  roles:
    - role: gitops.lifecycle.instance_delete
      instance_code: molecule-delete
