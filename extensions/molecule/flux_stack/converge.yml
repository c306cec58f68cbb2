---
- name: Converge
  hosts: localhost
  connection: local
  gather_facts: false
  vars_files: [vars/kit.yml]
  roles:
    - gitops.lifecycle.flux_stack
