---
- name: Audit all instances
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: "{{ audit | default({}) }}"
    job_outcomes: []
  tasks:
    - name: Audit
      when: gitops_lifecycle_result.reason is not defined
      block:
        - name: Survey Argo CD, the repositories and the ledger
          gitops.lifecycle.tower_instance_info:
            code: null
          module_defaults:
            gitops.lifecycle.tower_instance_info: "{{ lookup('gitops.lifecycle.answers', 'tower_instance_info', prefix='instance_') }}"
          register: audit

        - name: Print the instances that need attention
          gitops.lifecycle.report:
            lines: >-
              {{ audit.instances | selectattr('findings')
                 | gitops.lifecycle.table(['code', 'state', 'health', 'sync', 'last_operation.kind', 'last_operation.status', 'findings'])
                 + ['%d of %d instances need attention.' | format(audit.needing_attention | length, audit.instances | length)] }}

        - name: Print the instances that fleet_purge will delete
          gitops.lifecycle.report:
            lines: "{{ audit.instances | selectattr('due_at') | gitops.lifecycle.table(['code', 'due_at']) }}"
          when: audit.instances | selectattr('due_at') | list | length > 0

        - name: Print the Applications that are not instances
          gitops.lifecycle.report:
            lines: "{{ audit.unmanaged | gitops.lifecycle.table(['name', 'adoptable', 'settings.values_repo', 'settings.values_path', 'why']) }}"
          when: audit.unmanaged is defined

        - name: Print the operations
          gitops.lifecycle.report:
            lines: "{{ audit.operations | gitops.lifecycle.table(['started_at', 'code', 'kind', 'status', 'actor.user', 'deleted_volumes']) }}"
          when: audit.operations is defined

        - name: Publish the codes that need attention as an artifact
          ansible.builtin.set_stats:
            aggregate: false
            data: {needing_attention: "{{ audit.needing_attention }}"}
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
