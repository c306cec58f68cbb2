---
- name: Stop the lab
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Stop its servers, and delete their data
      gitops.lifecycle.lab:
        state: absent
