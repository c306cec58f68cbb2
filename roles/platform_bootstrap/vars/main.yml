---
platform_bootstrap_org: >-
  {{ platform_bootstrap_gitea_org | default('', true) | trim or lookup('ansible.builtin.env', 'GITEA_ORG') | trim }}
platform_bootstrap_prefix: >-
  {{ (platform_bootstrap_gitea_clone_url | default('', true) | trim | regex_replace('/+$', '')
      or platform_bootstrap_ledger.repository.clone_url.rsplit('/', 2)[0]) ~ '/' ~ platform_bootstrap_org ~ '/' }}
platform_bootstrap_argocd: "{{ lookup('ansible.builtin.env', 'ARGOCD_SERVER') | trim | regex_replace('(/api/v1)?/*$', '') }}"
platform_bootstrap_hook: >-
  {{ platform_bootstrap_webhook_url | default('', true) | trim
     or (platform_bootstrap_argocd
         and ('' if '://' in platform_bootstrap_argocd else 'https://') ~ platform_bootstrap_argocd ~ '/api/webhook') }}
# A run that only rotates the password must not undo what the project has been given since.
platform_bootstrap_kept: >-
  {{ ['description', 'roles', 'syncWindows', 'signatureKeys', 'sourceNamespaces', 'orphanedResources',
      'destinationServiceAccounts', 'permitOnlyProjectScopedClusters', 'clusterResourceWhitelist',
      'clusterResourceBlacklist', 'namespaceResourceWhitelist', 'namespaceResourceBlacklist']
     + ([] if platform_bootstrap_chart_repo | default('', true) | trim else ['sourceRepos'])
     + ([] if platform_bootstrap_destinations else ['destinations']) }}
