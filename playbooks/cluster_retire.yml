---
- name: Delete all instances of a dead cluster, and remove it from Argo CD
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    gitops_lifecycle_result: >-
      {{ ([registered if registered.reason | default('') != 'invalid_input' else {}, audit, fleet, removed]
          | map('default', {}) | selectattr('reason', 'defined') | list + [{}]) | first }}
    job_outcomes: "{{ fleet.instances | default([]) }}"
    cluster: "{{ cluster_destination | trim | regex_replace('/+$', '') }}"
    cluster_key: "{{ {('server' if '://' in cluster else 'name'): cluster} }}"
  module_defaults:
    gitops.lifecycle.argocd_cluster: "{{ cluster_key }}"
    gitops.lifecycle.tower_instance_info: "{{ lookup('gitops.lifecycle.answers', 'tower_instance_info', prefix='instance_') }}"
    gitops.lifecycle.tower_fleet: "{{ lookup('gitops.lifecycle.answers', 'tower_fleet', prefix='instance_') }}"
  tasks:
    - name: Retire
      vars:
        names: "{{ [cluster, registered.cluster.server | default(''), registered.cluster.name | default('')] | select | list }}"
        stranded: >-
          {{ audit.instances | selectattr('settings') | selectattr('settings.destination', 'in', names) | list }}
      when: gitops_lifecycle_result.reason is not defined
      block:
        # A cluster that is not registered gives invalid_input, and may have instances all the same.
        - name: Learn both the cluster's name and its URL
          gitops.lifecycle.argocd_cluster:
          check_mode: true
          register: registered
          changed_when: false

        - name: List all instances
          gitops.lifecycle.tower_instance_info:
            code: null
          register: audit

        - name: Tie each to this cluster, so that one that moves away meanwhile is refused
          ansible.builtin.set_fact:
            entry: {code: "{{ item.code }}", destination: "{{ item.settings.destination }}"}
          loop: "{{ stranded }}"
          loop_control:
            label: "{{ item.code }}"
          register: listed

        - name: Once the cluster has failed for that long, force each delete and record what is left
          gitops.lifecycle.tower_fleet:
            instances: "{{ listed.results | default([]) | map(attribute='ansible_facts.entry') | list }}"
            state: absent
            force: true
            stall_timeout: 0
            cluster_dead_for: "{{ cluster_dead_for | default('', true) | string | trim or 60 }}"
            concurrency: 16
          register: fleet

        - name: Print what was left behind
          gitops.lifecycle.report:
            lines: "{{ fleet.instances | map(attribute='leftovers') | flatten | gitops.lifecycle.table(['kind', 'namespace', 'name']) }}"

        - name: Remove the cluster from Argo CD
          gitops.lifecycle.argocd_cluster:
            state: absent
          when: not (ansible_check_mode and stranded | length > 0)
          register: removed
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml

    - name: End the job
      ansible.builtin.import_tasks: tasks/end.yml
