---
- name: Verify
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    old: "{{ lookup('ansible.builtin.file', lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') ~ '/uid') }}"
  tasks:
    - name: Look the Application up
      gitops.lifecycle.argocd_application_info:
        name: molecule-application
      register: found

    - name: Check that it is a new one
      ansible.builtin.assert:
        that:
          - found.applications[0].health == 'Healthy'
          - found.applications[0].uid != old
