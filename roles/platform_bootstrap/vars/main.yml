---
platform_bootstrap_org: >-
  {{ platform_bootstrap_gitea_org | default('', true) | trim or lookup('ansible.builtin.env', 'GITEA_ORG') | trim }}
platform_bootstrap_ledger_name: "{{ platform_bootstrap_ledger_repo | default('tower-operations', true) | trim }}"
platform_bootstrap_is_in_kubernetes: >-
  {{ (instance_ledger | default('', true) | trim or lookup('ansible.builtin.env', 'TOWER_LEDGER') | trim) == 'kubernetes' }}
platform_bootstrap_earlier: "{{ (platform_bootstrap_found.repositories | default([]) + [{}]) | first }}"
platform_bootstrap_repository: "{{ platform_bootstrap_ledger.repository | default(platform_bootstrap_earlier, true) }}"
platform_bootstrap_prefix: >-
  {{ (platform_bootstrap_gitea_clone_url | default('', true) | trim | regex_replace('/+$', '')
      or platform_bootstrap_repository.clone_url.rsplit('/', 2)[0]) ~ '/' ~ platform_bootstrap_org ~ '/' }}
platform_bootstrap_argocd: "{{ lookup('ansible.builtin.env', 'ARGOCD_SERVER') | trim | regex_replace('(/api/v1)?/*$', '') }}"
platform_bootstrap_hook: >-
  {{ platform_bootstrap_webhook_url | default('', true) | trim
     or (platform_bootstrap_argocd
         and ('' if '://' in platform_bootstrap_argocd else 'https://') ~ platform_bootstrap_argocd ~ '/api/webhook') }}
platform_bootstrap_project_name: "{{ platform_bootstrap_project | default('tenants', true) | trim }}"
platform_bootstrap_given: >-
  {{ (['sourceRepos'] if platform_bootstrap_chart_repo | default('', true) | trim else [])
     + (['destinations'] if platform_bootstrap_destinations else []) }}
# A run that only rotates the password must not undo what the project has been given since, or has had taken away.
platform_bootstrap_kept: >-
  {{ (platform_bootstrap_present.project.spec | default({}) | list
      + ['description', 'sourceRepos', 'destinations', 'clusterResourceWhitelist'])
     | difference(platform_bootstrap_given) }}
