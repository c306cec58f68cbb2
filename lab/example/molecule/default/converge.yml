---
- name: Converge
  hosts: localhost
  connection: local
  gather_facts: false
  environment: "{{ lookup('gitops.lifecycle.lab') }}"
  vars:
    shop_repo: "{{ lookup('gitops.lifecycle.lab').LAB_CHART_REPO }}"
    shop_cluster: customer
  pre_tasks:
    - name: Add a cluster
      gitops.lifecycle.lab_cluster:
        name: customer
  roles: [shop]
