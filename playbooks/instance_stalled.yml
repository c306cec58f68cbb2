---
# In a workflow, this stands between a failed delete and the approval to force it.
- name: Succeed only if the earlier job's delete has stalled
  hosts: localhost
  connection: local
  gather_facts: false
  vars_files: [vars/earlier_job.yml]
  vars:
    gitops_lifecycle_result: "{{ {} if earlier_has_stalled | bool else earlier_refusal | combine({'reason': earlier.reason | default('conflict')}) }}"
    job_outcomes: []
  tasks:
    - name: Check
      block:
        - name: Show what the approval is about
          ansible.builtin.debug:
            msg: "{{ earlier.msg }}"
          when: earlier_has_stalled | bool
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
