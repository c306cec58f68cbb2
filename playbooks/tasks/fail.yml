---
# The rescue of each playbook. Only there does Ansible tell what has failed.
- name: Note the failure
  ansible.builtin.set_fact:
    job_failure_noted: >-
      {{ {'reason': (assertion_reason | default('invalid_input')) if 'assertion' in ansible_failed_result else 'invalid_input'}
         | combine(ansible_failed_result, {'failed': true}) }}

- name: Fail the job
  ansible.builtin.fail:
    msg: "The summary below says why."
