---
- name: Converge
  hosts: localhost
  connection: local
  gather_facts: false
  vars_files: [vars/spec.yml]
  roles:
    - role: gitops.lifecycle.application_recreate
      application_uid: "{{ lookup('ansible.builtin.file', lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') ~ '/uid') }}"
