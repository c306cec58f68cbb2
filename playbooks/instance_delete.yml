---
- name: Delete a tenant instance
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  tasks:
    - name: Delete
      vars:
        # In a workflow, the force that someone approves is for the Application that had stalled, and no other.
        earlier: "{{ lookup('ansible.builtin.vars', 'tenant_' ~ instance_code | string | trim | replace('-', '_'), default={}) }}"
        pinned: "{{ instance_as_in_earlier_job | default(false, true) | bool }}"
        assertion_reason: conflict
      block:
        - name: Check the earlier job
          ansible.builtin.import_tasks: tasks/require_stall.yml
          when: pinned

        - name: Run the role
          ansible.builtin.import_role:
            name: gitops.lifecycle.instance_delete
          vars:
            instance_delete_fixed: "{{ {'uid': earlier.uid | default('', true), 'already_stalled': true} if pinned else {} }}"
      rescue:
        - name: Fail
          ansible.builtin.import_tasks: tasks/fail.yml
      always:
        - name: Publish the outcome
          ansible.builtin.import_tasks: tasks/publish.yml
          vars:
            job_outcome: "{{ instance_delete_result | default({}) | combine({'code': instance_code | default('')}) }}"
