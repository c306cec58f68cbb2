---
# In a workflow, this stands between a failed delete and the approval to force it.
- name: Succeed only if the earlier job's delete has stalled
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Check
      vars:
        earlier: "{{ lookup('ansible.builtin.vars', 'tenant_' ~ instance_code | string | trim | replace('-', '_'), default={}) }}"
        assertion_reason: "{{ earlier.reason | default('conflict') }}"
      block:
        - name: Check the earlier job
          ansible.builtin.import_tasks: tasks/require_stall.yml

        - name: Show what the approval is about
          ansible.builtin.debug:
            msg: "{{ earlier.msg }}"
      rescue:
        - name: Fail
          ansible.builtin.import_tasks: tasks/fail.yml
      always:
        - name: Publish the outcome
          ansible.builtin.import_tasks: tasks/publish.yml
          vars:
            outcomes: []
