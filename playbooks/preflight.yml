---
- name: Report each missing right or setting
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: "{{ not_ready if unmet_checks | length > 0 else preflight | default({}) }}"
    job_outcomes: []
    unmet_checks: "{{ preflight.checks | default([]) | selectattr('required') | rejectattr('ok') | list }}"
    not_ready:
      reason: "{{ unmet_checks | map(attribute='reason') | first | default('') }}"
      msg: "Not ready: {{ unmet_checks | map(attribute='check') | join('; ') }}"
      next_step: The table above says what each of these lacks.
  tasks:
    - name: Check
      block:
        - name: Check the platform
          gitops.lifecycle.tower_preflight:
          module_defaults:
            gitops.lifecycle.tower_preflight: "{{ lookup('gitops.lifecycle.answers', 'tower_preflight', prefix='instance_') }}"
          register: preflight

        - name: Print the checks
          gitops.lifecycle.report:
            lines: "{{ preflight.checks | gitops.lifecycle.table(['check', 'ok', 'required', 'problem']) }}"
          when: preflight.checks is defined
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
