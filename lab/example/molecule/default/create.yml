---
- name: Start the lab
  ansible.builtin.import_playbook: gitops.lifecycle.lab_start
