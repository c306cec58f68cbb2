---
- name: Create the organisation
  gitops.lifecycle.gitea_org:
    name: "{{ platform_bootstrap_org }}"
  register: platform_bootstrap_organisation

- name: Look for the ledger in Gitea
  gitops.lifecycle.gitea_repo_info:
    owner: "{{ platform_bootstrap_org }}"
    name: "{{ platform_bootstrap_ledger_name }}"
  register: platform_bootstrap_found
  # In check mode, a new organisation is not there yet.
  failed_when: platform_bootstrap_found.reason | default('not_found') != 'not_found'

- name: Create the ledger, with branches that nobody can delete
  gitops.lifecycle.gitea_repo:
    owner: "{{ platform_bootstrap_org }}"
    name: "{{ platform_bootstrap_ledger_name }}"
    private: true
    files:
      README.md: "Operation log and locks of gitops.lifecycle. Do not edit.\n"
    protected_branches: [{pattern: i/*, push: true}]
  when: not platform_bootstrap_earlier.archived | default(false)
  register: platform_bootstrap_ledger

- name: Archive a new one if the ledger is in Kubernetes, so that a job without that option cannot start a second
  gitops.lifecycle.gitea_repo:
    owner: "{{ platform_bootstrap_org }}"
    name: "{{ platform_bootstrap_ledger_name }}"
    state: archived
  when: platform_bootstrap_is_in_kubernetes | bool and not (platform_bootstrap_earlier or ansible_check_mode)
  register: platform_bootstrap_archived

- name: Tell Argo CD of each push
  gitops.lifecycle.gitea_org:
    name: "{{ platform_bootstrap_org }}"
    webhooks:
      - url: "{{ platform_bootstrap_hook }}"
        secret: "{{ platform_bootstrap_webhook_secret | default(omit, true) }}"
        # The ledger's writes are no news to Argo CD.
        branch_filter: "{main,master}"
  when: platform_bootstrap_hook | length > 0
  register: platform_bootstrap_webhook

- name: Set Argo CD up
  # In check mode a new ledger has no URL yet.
  when: platform_bootstrap_repository | length > 0
  block:
    - name: Let Argo CD read the organisation's repositories
      gitops.lifecycle.argocd_repository:
        url: "{{ platform_bootstrap_prefix }}"
        prefix: true
        username: "{{ platform_bootstrap_reader_username | trim }}"
        password: "{{ platform_bootstrap_reader_password | trim }}"
      register: platform_bootstrap_credential

    - name: Read the project, if there is one
      gitops.lifecycle.argocd_project:
        name: "{{ platform_bootstrap_project_name }}"
      register: platform_bootstrap_present
      # Without a spec, that is how the module refuses to create it.
      failed_when: platform_bootstrap_present.reason | default('invalid_input') != 'invalid_input'

    - name: Create the project
      gitops.lifecycle.argocd_project:
        name: "{{ platform_bootstrap_project_name }}"
        spec:
          description: Tenant instances
          sourceRepos: >-
            {{ [platform_bootstrap_prefix ~ '*', platform_bootstrap_chart_repo | default('', true) | trim] | select | list }}
          destinations: "{{ platform_bootstrap_destinations or [{'server': '*', 'namespace': 'tenants'}] }}"
          clusterResourceWhitelist: [{group: "", kind: Namespace}]
        ignore_fields: "{{ platform_bootstrap_kept | map('regex_replace', '^', 'spec.') | list }}"
      register: platform_bootstrap_made_project
