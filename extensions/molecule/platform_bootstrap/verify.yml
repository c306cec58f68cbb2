---
- name: Verify
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Check the platform
      gitops.lifecycle.tower_preflight:
        gitea_org: molecule
        project: molecule
      register: preflight
      failed_when: preflight.checks | rejectattr('ok') | list | length > 0
