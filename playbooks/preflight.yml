---
- name: Report each missing right or setting
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Check
      vars:
        assertion_reason: "{{ preflight.checks | selectattr('required') | rejectattr('ok') | map(attribute='reason') | first }}"
      block:
        - name: Check the platform
          gitops.lifecycle.tower_preflight:
          module_defaults:
            gitops.lifecycle.tower_preflight: "{{ lookup('gitops.lifecycle.answers', 'tower_preflight', prefix='instance_') }}"
          register: preflight

        - name: Print the checks
          gitops.lifecycle.report:
            lines: "{{ preflight.checks | gitops.lifecycle.table(['check', 'ok', 'required', 'problem']) }}"

        - name: Fail unless the platform is ready
          ansible.builtin.assert:
            that: preflight.ready
            fail_msg: "Not ready: {{ preflight.checks | selectattr('required') | rejectattr('ok') | map(attribute='check') | join('; ') }}"
            quiet: true
      rescue:
        - name: Fail
          ansible.builtin.import_tasks: tasks/fail.yml
      always:
        - name: Publish the outcome
          ansible.builtin.import_tasks: tasks/publish.yml
          vars:
            outcomes: []
