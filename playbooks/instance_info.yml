---
- name: Explain an instance, and print its operation log
  hosts: "{{ instance_hosts | default('localhost', true) }}"
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: "{{ found | default({}) }}"
    job_outcomes: []
  tasks:
    - name: Explain
      when: gitops_lifecycle_result.reason is not defined
      block:
        - name: Look the instance up
          gitops.lifecycle.tower_instance_info:
            code: "{{ instance_code | string | trim }}"
          module_defaults:
            gitops.lifecycle.tower_instance_info: "{{ lookup('gitops.lifecycle.answers', 'tower_instance_info', prefix='instance_') }}"
          register: found

        - name: Print its state
          gitops.lifecycle.report:
            lines: "{{ [found] | gitops.lifecycle.table(['code', 'state', 'health', 'sync', 'repository_state', 'uid', 'due_at', 'findings']) }}"

        - name: Print what is stuck, and why
          gitops.lifecycle.report:
            lines: >-
              {{ [found.diagnosis] | select | list
                 + (found.blockers + found.leftovers) | gitops.lifecycle.table(['kind', 'namespace', 'name', 'why']) }}
          when: found.diagnosis | length > 0 or found.leftovers | length > 0

        - name: Print the events and logs of what is unhealthy
          ansible.builtin.debug:
            msg: "{{ found.troubles }}"
          when: found.troubles | default([]) | length > 0

        - name: Print the last syncs
          gitops.lifecycle.report:
            lines: "{{ found.history | gitops.lifecycle.table(['started_at', 'phase', 'by', 'revisions', 'message']) }}"
          when: found.history | length > 0

        - name: Print the operation log
          gitops.lifecycle.report:
            lines: >-
              {{ found.operations
                 | gitops.lifecycle.table(['started_at', 'ended_at', 'kind', 'status', 'actor.user', 'actor.job', 'error.reason', 'commit']) }}
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
