---
- name: Refuse to go on from a job that had not stalled
  ansible.builtin.assert:
    that: earlier.reason | default('') in ['stalled', 'leftovers_present']
    fail_msg: The earlier job did not end in a stalled delete, so there is nothing to force.
    quiet: true
