---
- name: Converge
  hosts: localhost
  connection: local
  gather_facts: false
  roles:
    - role: gitops.lifecycle.platform_bootstrap
      platform_bootstrap_gitea_org: molecule
      platform_bootstrap_project: molecule
      platform_bootstrap_reader_username: operator
      platform_bootstrap_reader_password: "{{ lookup('ansible.builtin.env', 'GITEA_TOKEN') }}"
