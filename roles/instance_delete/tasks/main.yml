---
- name: Delete the instance
  module_defaults:
    gitops.lifecycle.tower_instance: "{{ instance_delete_options }}"
  block:
    - name: Forget the steps of an earlier delete in this play
      ansible.builtin.set_fact:
        instance_delete_waited: {skipped: true}
        instance_delete_forced: {skipped: true}

    - name: Start the cascading delete
      gitops.lifecycle.tower_instance:
        state: absent
        wait: false
      register: instance_delete_started

    - name: Wait for the cascade
      gitops.lifecycle.tower_instance:
        state: absent
        uid: "{{ instance_delete_started.uid }}"
        force: false
      when:
        - instance_delete_started.reason is not defined
        - not instance_delete_started.finished and instance_delete_options.wait | default(true) | bool
      register: instance_delete_waited
      failed_when: instance_delete_waited is failed and not instance_delete_is_to_be_forced | bool

    - name: Force the delete if it has stalled
      gitops.lifecycle.tower_instance:
        state: absent
        uid: "{{ instance_delete_started.uid }}"
        force: true
        already_stalled: true
      when: instance_delete_is_to_be_forced | bool
      register: instance_delete_forced

    # Our playbooks have a summary instead.
    - name: Say what was deleted, and what stays
      ansible.builtin.debug:
        msg: "{{ (instance_delete_steps | last).msg }}"
      when: query('ansible.builtin.varnames', '^gitops_lifecycle_result$') | length == 0

  always:
    - name: Keep the outcome
      ansible.builtin.set_fact:
        instance_delete_result: >-
          {{ {'uid': instance_delete_started.uid | default(none)}
             | combine(instance_delete_steps | last, {'changed': instance_delete_steps | select('changed') | list | length > 0}) }}
