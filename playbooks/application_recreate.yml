---
- name: Re-create an Argo CD Application
  hosts: localhost
  connection: local
  gather_facts: false
  roles:
    - gitops.lifecycle.application_recreate
