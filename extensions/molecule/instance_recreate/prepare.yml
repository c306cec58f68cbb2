---
- name: Have an instance
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Create it
      gitops.lifecycle.tower_instance:
        code: molecule-recreate
        chart_repo: "{{ lookup('ansible.builtin.env', 'LAB_CHART_REPO') }}"
        values: {settings: {plan: gold}}
      register: created

    - name: Note its uid
      ansible.builtin.copy:
        dest: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/uid"
        content: "{{ created.uid }}"
        mode: "0600"
