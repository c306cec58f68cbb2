---
- name: Delete a tenant instance
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  vars_files: [vars/earlier_job.yml]
  vars:
    gitops_lifecycle_result: "{{ earlier_refusal if is_refused | bool else instance_delete_result | default({}) }}"
    # In a workflow, the force that someone approves is for the Application that had stalled, and no other.
    pinned: "{{ instance_as_in_earlier_job | default(false, true) | bool }}"
    is_refused: "{{ pinned | bool and not earlier_has_stalled | bool }}"
  tasks:
    - name: Delete
      block:
        - name: Run the role
          ansible.builtin.import_role:
            name: gitops.lifecycle.instance_delete
          vars:
            instance_delete_fixed: "{{ {'uid': earlier.uid | default('', true), 'already_stalled': true} if pinned else {} }}"
          when: not is_refused | bool
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
