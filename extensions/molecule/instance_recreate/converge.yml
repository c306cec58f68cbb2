---
- name: Converge
  hosts: localhost
  connection: local
  gather_facts: false
  roles:
    - role: gitops.lifecycle.instance_recreate
      instance_code: molecule-recreate
      instance_uid: "{{ lookup('ansible.builtin.file', lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') ~ '/uid') }}"
