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
    - tower_preflight
  gitea:
    - gitea_org
    - gitea_repo
    - gitea_repo_info
    - tower_addon
    - tower_fleet
    - tower_instance
    - tower_instance_info
    - tower_preflight
  tower:
    - tower_addon
    - tower_fleet
    - tower_instance
    - tower_instance_info
    - tower_preflight
  k8s:
    - flux_helmrelease
    - k8s_teardown

plugin_routing:
  # This keeps each module's own name, and with it its module_defaults.
  modules:
    argocd_application: {action_plugin: gitops.lifecycle.in_process}
    argocd_application_info: {action_plugin: gitops.lifecycle.in_process}
    argocd_applicationset: {action_plugin: gitops.lifecycle.in_process}
    argocd_cluster: {action_plugin: gitops.lifecycle.in_process}
    argocd_login: {action_plugin: gitops.lifecycle.in_process}
    argocd_project: {action_plugin: gitops.lifecycle.in_process}
    argocd_repository: {action_plugin: gitops.lifecycle.in_process}
    argocd_sync: {action_plugin: gitops.lifecycle.in_process}
    flux_helmrelease: {action_plugin: gitops.lifecycle.in_process}
    gitea_org: {action_plugin: gitops.lifecycle.in_process}
    gitea_repo: {action_plugin: gitops.lifecycle.in_process}
    gitea_repo_info: {action_plugin: gitops.lifecycle.in_process}
    k8s_teardown: {action_plugin: gitops.lifecycle.in_process}
    tower_addon: {action_plugin: gitops.lifecycle.in_process}
    tower_fleet: {action_plugin: gitops.lifecycle.in_process}
    tower_instance: {action_plugin: gitops.lifecycle.in_process}
    tower_instance_info: {action_plugin: gitops.lifecycle.in_process}
    tower_preflight: {action_plugin: gitops.lifecycle.in_process}
  # This makes Ansible load the plugin once, before it forks, and not in each worker.
  action:
    argocd_application: {redirect: gitops.lifecycle.in_process}
    argocd_application_info: {redirect: gitops.lifecycle.in_process}
    argocd_applicationset: {redirect: gitops.lifecycle.in_process}
    argocd_cluster: {redirect: gitops.lifecycle.in_process}
    argocd_login: {redirect: gitops.lifecycle.in_process}
    argocd_project: {redirect: gitops.lifecycle.in_process}
    argocd_repository: {redirect: gitops.lifecycle.in_process}
    argocd_sync: {redirect: gitops.lifecycle.in_process}
    flux_helmrelease: {redirect: gitops.lifecycle.in_process}
    gitea_org: {redirect: gitops.lifecycle.in_process}
    gitea_repo: {redirect: gitops.lifecycle.in_process}
    gitea_repo_info: {redirect: gitops.lifecycle.in_process}
    k8s_teardown: {redirect: gitops.lifecycle.in_process}
    tower_addon: {redirect: gitops.lifecycle.in_process}
    tower_fleet: {redirect: gitops.lifecycle.in_process}
    tower_instance: {redirect: gitops.lifecycle.in_process}
    tower_instance_info: {redirect: gitops.lifecycle.in_process}
    tower_preflight: {redirect: gitops.lifecycle.in_process}
