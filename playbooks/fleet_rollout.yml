---
# Run it with the inventory instances.tower.yml, and narrow it with --limit.
- name: Roll values or a chart revision across the fleet
  hosts: state_present
  connection: local
  gather_facts: false
  serial: "{{ fleet_batch | default(5, true) | trim }}"
  max_fail_percentage: 0
  # Not a block with `always`: max_fail_percentage overlooks a host that fails inside one.
  tasks:
    - name: Commit the change, and wait until the instance is healthy
      gitops.lifecycle.tower_instance:
        state: present
        must_exist: true
        merge_values: true
        wait: true
      module_defaults:
        gitops.lifecycle.tower_instance: "{{ lookup('gitops.lifecycle.answers', 'tower_instance', prefix='instance_') }}"
      register: rolled
      ignore_errors: true

    - name: Publish the outcome
      ansible.builtin.import_tasks: tasks/publish.yml
      vars:
        job_outcome: "{{ rolled | combine({'code': instance_code | default('')}) }}"

    - name: Stop the rollout at a failure
      ansible.builtin.fail:
        msg: "{{ rolled.msg }}"
      when: rolled is failed
