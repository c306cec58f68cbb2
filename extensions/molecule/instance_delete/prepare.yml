---
- name: Have an instance
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Create it
      gitops.lifecycle.tower_instance:
        code: molecule-delete
        chart_repo: "{{ lookup('ansible.builtin.env', 'LAB_CHART_REPO') }}"
        values: {settings: {plan: gold}}
