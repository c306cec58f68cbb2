---
- name: Make Gitea and Argo CD ready for the first instance
  hosts: localhost
  connection: local
  gather_facts: false
  roles:
    - gitops.lifecycle.platform_bootstrap
