---
# Run it with the inventory instances.tower.yml, and narrow it with --limit.
- name: Check the inventory, since Ansible only warns of one that it cannot read
  # A --limit leaves localhost out. With no host at all, Ansible would then skip every play, and report success.
  hosts: >-
    {{ 'localhost' if ansible_limit is undefined else 'all:localhost' if groups.all
       else undef('The inventory has no host for --limit. Check -i, and read the warning above.') }}
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: "{{ {} if (listed if ansible_limit is undefined else listed | intersect(ansible_play_hosts_all)) else no_instances }}"
    listed: "{{ groups.state_present | default([]) + groups.state_suspended | default([]) }}"
    no_instances:
      reason: not_found
      msg: The inventory has no instance to roll out to.
      next_step: Give the inventory of the instances with -i, and check any --limit. A warning above may say why it was not read.
    job_outcomes: []
  tasks:
    - name: End the job if it has no instances  # noqa: run-once[task]
      ansible.builtin.include_tasks: tasks/end.yml
      run_once: true
      when: gitops_lifecycle_result.reason is defined

- name: Roll values or a chart revision across the fleet
  hosts: ~state_(present|suspended)$
  connection: local
  gather_facts: false
  serial: "{{ fleet_batch | default('', true) | string | from_yaml | default(5, true) }}"
  max_fail_percentage: 0
  vars:
    gitops_lifecycle_result: >-
      {{ not_undoable if is_refused | bool
         else rolled | combine(undone if undone.reason is defined else {},
                               {} if undone is skipped else {'rolled_back': undone.reason is not defined},
                               job_failure_noted | default({})) }}
    is_refused: >-
      {{ fleet_rollback | default(false, true) | trim | bool and instance_application | default('', true) | string | trim | length > 0 }}
    not_undoable:
      reason: invalid_input
      msg: fleet_rollback restores values, addons and the chart, so it cannot be combined with instance_application.
  tasks:
    - name: Roll out
      block:
        - name: Commit the change, and wait until the instance is healthy
          gitops.lifecycle.tower_instance:
            state: present
            must_exist: true
            merge_values: true
            wait: true
          module_defaults:
            gitops.lifecycle.tower_instance: "{{ lookup('gitops.lifecycle.answers', 'tower_instance', prefix='instance_') }}"
          when: not is_refused | bool
          register: rolled
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: Undo this batch's changes, since one of its instances has failed
      gitops.lifecycle.tower_instance:
        state: present
        rollback_to: "before:{{ rolled.operation }}"
        wait: true
      module_defaults:
        gitops.lifecycle.tower_instance: >-
          {{ lookup('gitops.lifecycle.answers', 'tower_instance', prefix='instance_')
             | dict2items | rejectattr('key', 'in', what_was_rolled_out) | items2dict }}
      vars:
        what_was_rolled_out: [values, chart, chart_repo, chart_path, chart_revision, on_failure, rotate_secrets]
      register: undone
      when:
        - fleet_rollback | default(false, true) | trim | bool
        - rolled.operation is defined
        - ansible_play_batch | map('extract', hostvars, 'rolled') | selectattr('reason', 'defined') | list | length > 0

    - name: Keep the outcome
      ansible.builtin.set_fact:
        rollout_outcome: >-
          {{ gitops_lifecycle_result
             | combine({'code': instance_code | default(inventory_hostname), 'failed': gitops_lifecycle_result.reason is defined}) }}

    - name: Stop the rollout at a failure
      ansible.builtin.meta: end_play
      when: ansible_play_batch | map('extract', hostvars, 'rollout_outcome') | selectattr('failed') | list | length > 0

- name: End the rollout
  hosts: ~state_(present|suspended)$
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: {}
    job_outcomes: "{{ ansible_play_hosts_all | map('extract', hostvars, 'rollout_outcome') | list }}"
  tasks:
    - name: Note those that were not begun
      ansible.builtin.set_fact:
        rollout_outcome:
          code: "{{ instance_code | default(inventory_hostname) }}"
          skipped: true
          msg: The rollout had stopped before its batch.
      when: rollout_outcome is not defined

    - name: End the job
      block:
        - name: Fail the job if a step has failed
          ansible.builtin.fail:
            msg: The summary below says why.
          when: rollout_outcome.reason is defined
      always:
        - name: Publish the outcome  # noqa: run-once[task]
          ansible.builtin.import_tasks: tasks/publish.yml
          run_once: true
