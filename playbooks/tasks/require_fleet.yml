---
# A failed task would print the whole result of each instance. The summary has a line for each instead.
- name: Fail if an instance has failed
  ansible.builtin.assert:
    that: fleet.reason is not defined
    fail_msg: Not every instance has succeeded.
    quiet: true
