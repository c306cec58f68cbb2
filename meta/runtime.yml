---
requires_ansible: ">=2.16.0"

action_groups:
  argocd:
    - argocd_account_token
    - argocd_application
    - argocd_application_info
    - argocd_applicationset
    - argocd_cluster
    - argocd_commit
    - argocd_gpg_key
    - argocd_impact
    - argocd_login
    - argocd_project
    - argocd_project_token
    - argocd_repository
    - argocd_repository_certificate
    - argocd_resource_action
    - argocd_sync
    - argocd_teardown
    - argocd_wait
    - k8s_orphans_info
    - tower_addon
    - tower_fleet
    - tower_instance
    - tower_instance_info
    - tower_ledger_migrate
    - tower_preflight
  gitea:
    - argocd_commit
    - argocd_impact
    - gitea_org
    - gitea_repo
    - gitea_repo_info
    - tower_addon
    - tower_fleet
    - tower_instance
    - tower_instance_info
    - tower_ledger_migrate
    - tower_preflight
  tower:
    - tower_addon
    - tower_fleet
    - tower_instance
    - tower_instance_info
    - tower_ledger_migrate
    - tower_preflight
  k8s:
    - argocd_admission_guard
    - flux_helmrelease
    - k8s_orphans_info
    - k8s_teardown
