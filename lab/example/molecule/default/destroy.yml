---
- name: Stop the lab
  ansible.builtin.import_playbook: gitops.lifecycle.lab_stop
