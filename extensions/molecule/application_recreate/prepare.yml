---
- name: Have an Application
  hosts: localhost
  connection: local
  gather_facts: false
  vars_files: [vars/spec.yml]
  tasks:
    - name: Create it
      gitops.lifecycle.argocd_application:
        name: "{{ application_name }}"
        spec: "{{ application_spec }}"
      register: created

    - name: Note its uid
      ansible.builtin.copy:
        dest: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/uid"
        content: "{{ created.uid }}"
        mode: "0600"
