---
# The rescue of each playbook, for what Ansible itself refuses, such as a variable that is missing.
- name: Note the failure
  ansible.builtin.set_fact:
    job_failure_noted: "{{ {'reason': 'invalid_input'} | combine(ansible_failed_result) }}"
