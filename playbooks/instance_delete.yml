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
      block:
        - name: Refuse to go on from a job that had not stalled
          ansible.builtin.assert:
            that: earlier.reason | default('') in ['stalled', 'leftovers_present']
            fail_msg: The earlier job did not end in a stalled delete, so there is nothing to force.
            quiet: true
          when: pinned

        - name: Run the role
          ansible.builtin.import_role:
            name: gitops.lifecycle.instance_delete
          vars:
            instance_delete_fixed: "{{ {'uid': earlier.uid | default('', true)} if pinned else {} }}"
      always:
        - name: Publish the outcome
          ansible.builtin.import_tasks: tasks/publish.yml
          vars:
            outcomes: ["{{ instance_delete_result | default({}) | combine({'code': instance_code | default('')}) }}"]
