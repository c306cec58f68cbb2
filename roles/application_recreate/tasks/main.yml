---
- name: Check that the create will work, before anything is deleted
  gitops.lifecycle.argocd_application:
    state: present
    preflight: true
  module_defaults:
    gitops.lifecycle.argocd_application: "{{ application_recreate_options }}"
  register: application_recreate_found

- name: Delete the Application
  when: application_recreate_old | length > 0
  module_defaults:
    gitops.lifecycle.argocd_application: >-
      {{ application_recreate_options | combine(application_recreate_target if application_recreate_old else {}) }}
  block:
    # One task, since without a ledger a second could not find what the first has seen.
    - name: Delete, and wait for the cascade
      gitops.lifecycle.argocd_application:
        wait: true
        force: false
      register: application_recreate_waited
      failed_when: application_recreate_waited is failed and not application_recreate_is_to_be_forced | bool

    - name: Force the delete if it has stalled
      gitops.lifecycle.argocd_application:
        wait: true
        force: true
        already_stalled: true
      when: application_recreate_is_to_be_forced | bool
      register: application_recreate_forced

    - name: Say what is left of an Application that vanished without its objects
      ansible.builtin.debug:
        msg: "Going on, since force is on: {{ application_recreate_waited.msg }}"
      when: application_recreate_forced is not skipped and application_recreate_waited.reason == 'leftovers_present'

- name: Create, and tell of the delete even if that fails
  block:
    - name: Only then create
      gitops.lifecycle.argocd_application:
        state: present
      module_defaults:
        gitops.lifecycle.argocd_application: >-
          {{ application_recreate_options | combine({'uid': application_recreate_found.replaces | default(none)}) }}
      when: application_recreate_last.reason is not defined
      register: application_recreate_created
  always:
    - name: Keep the outcome
      ansible.builtin.set_fact:
        application_recreate_result: >-
          {{ (application_recreate_last if application_recreate_created is skipped else application_recreate_created) | combine({
               'leftovers': application_recreate_waited.leftovers | default([]) + application_recreate_forced.leftovers | default([]),
               'deleted': application_recreate_waited.deleted | default([]) + application_recreate_forced.deleted | default([]),
               'retained': application_recreate_waited.retained | default([]) + application_recreate_forced.retained | default([]),
               'forced': application_recreate_forced is not skipped}) }}
