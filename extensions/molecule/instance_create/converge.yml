---
- name: Converge
  hosts: localhost
  connection: local
  gather_facts: false
  roles:
    - role: gitops.lifecycle.instance_create
      instance_code: molecule-create
      instance_chart_repo: "{{ lookup('ansible.builtin.env', 'LAB_CHART_REPO') }}"
      instance_values: {replicas: 2}
