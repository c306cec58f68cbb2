---
- name: Verify
  hosts: localhost
  connection: local
  gather_facts: false
  vars_files: [vars/kit.yml]
  tasks:
    - name: Check that the slow release has all its pods by now
      gitops.lifecycle.flux_helmrelease:
        name: openbao
        chart: openbao
        depends_on: [spire]
        values: "{{ flux_stack_releases[0]['values'] }}"
        repository: "{{ flux_stack_common.repository }}"
        disable_wait: true
        wait_for: workloads
        stall_timeout: 0
      register: slow
      failed_when: slow is failed or slow is changed

    - name: Remove the kit, which any other order than the reverse would refuse
      ansible.builtin.import_role:
        name: gitops.lifecycle.flux_stack
      vars:
        flux_stack_state: absent

    - name: Check that nothing is left
      gitops.lifecycle.k8s_teardown:
        resources:
          - {api_version: apps/v1, kind: Deployment, namespace: flux-system, name: openbao}
          - {api_version: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, namespace: flux-system, name: spire-crds}
          - {api_version: source.toolkit.fluxcd.io/v1, kind: HelmRepository, namespace: flux-system, name: kit}
      check_mode: true
      register: left
      failed_when: left is failed or left is changed
