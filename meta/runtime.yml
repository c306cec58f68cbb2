---
requires_ansible: ">=2.16.0"

action_groups:
  argocd:
    - argocd_application
    - argocd_application_info
    - argocd_applicationset
    - argocd_cluster
    - argocd_login
    - argocd_project
    - argocd_repository
    - argocd_sync
    - tower_addon
    - tower_fleet
    - tower_instance
    - tower_instance_info
    - tower_ledger_migrate
    - tower_preflight
  gitea:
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
    - k8s_teardown
