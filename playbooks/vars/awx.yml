---
# Give awx_scm_url. Any of these can be overridden with -e.
awx_organization: Default
awx_project: gitops.lifecycle
awx_credential_type: Argo CD and Gitea
awx_credential: Tower platform
awx_local_inventory: Tower control
awx_fleet_inventory: Tower instances

awx_credential_inputs:
  fields:
    - {id: argocd_url, label: Argo CD URL, type: string}
    - {id: argocd_token, label: Argo CD token, type: string, secret: true}
    - {id: argocd_username, label: Argo CD account, type: string}
    - {id: argocd_password, label: Argo CD password, type: string, secret: true}
    - {id: gitea_url, label: Gitea URL, type: string}
    - {id: gitea_token, label: Gitea token, type: string, secret: true}
    - {id: gitea_org, label: Gitea organisation, type: string}
    - {id: ca, label: Private CA of both, type: string, multiline: true}
    # AWX injects an unset boolean as False, so the box must mean the unsafe choice.
    - {id: insecure, label: Do not verify certificates, type: boolean}

# Variables of the environment, since an inventory update gets no others.
awx_credential_injectors:
  file:
    template: !unsafe "{{ ca }}"
  env:
    ARGOCD_SERVER: !unsafe "{{ argocd_url }}"
    ARGOCD_AUTH_TOKEN: !unsafe "{{ argocd_token }}"
    ARGOCD_AUTH_USERNAME: !unsafe "{{ argocd_username }}"
    ARGOCD_AUTH_PASSWORD: !unsafe "{{ argocd_password }}"
    ARGOCD_CA_CERT: !unsafe "{{ tower.filename if ca else '' }}"
    ARGOCD_INSECURE: !unsafe "{{ insecure }}"
    GITEA_BASE_URL: !unsafe "{{ gitea_url }}"
    GITEA_TOKEN: !unsafe "{{ gitea_token }}"
    GITEA_ORG: !unsafe "{{ gitea_org }}"
    GITEA_CA_CERT: !unsafe "{{ tower.filename if ca else '' }}"
    GITEA_INSECURE: !unsafe "{{ insecure }}"

awx_templates:
  - {name: Create an instance, playbook: instance_create, asks: [code, values, chart_repo, destination, project]}
  - {name: Change an instance, playbook: instance_update, asks: [code, values, chart_revision]}
  - {name: Delete an instance, playbook: instance_delete, asks: [code, uid, keep_volumes, force, stall_timeout, remove_finalizers, repo_on_delete]}
  - {name: Re-create an instance, playbook: instance_recreate, asks: [code, uid, values, destination, keep_volumes, force, stall_timeout]}
  - {name: Check a re-create, playbook: instance_check, asks: [code, values, destination]}
  - {name: Restore an instance, playbook: instance_restore, asks: [code, destination]}
  - {name: Apply an addon, playbook: instance_addon, asks: [code, addon, addon_state, addon_config]}
  - {name: Explain an instance, playbook: instance_info, asks: [code]}
  - {name: Audit the fleet, playbook: fleet_audit, asks: [gitea_org]}
  - {name: Converge the fleet, playbook: fleet_converge, asks: [instances, chart_repo]}
  - {name: Roll out to the fleet, playbook: fleet_rollout, asks: [values, chart_revision, batch], over_fleet: true}
  - {name: Retire a dead cluster, playbook: cluster_retire, asks: [cluster, dead_for]}
  - {name: Re-create an Application, playbook: application_recreate, asks: [definition, application_uid]}
  - {name: Bootstrap the platform, playbook: platform_bootstrap, asks: [reader, reader_password]}
  - {name: Check the platform, playbook: preflight, asks: [chart_repo, destination, project]}

awx_questions:
  code: {variable: instance_code, question_name: "Code", type: text, required: true}
  values: {variable: instance_values, question_name: "Values, as YAML", type: textarea, required: false, max: 1000000}
  chart_repo: {variable: instance_chart_repo, question_name: "Chart repository", type: text, required: false}
  chart_revision: {variable: instance_chart_revision, question_name: "Chart revision", type: text, required: false}
  destination: {variable: instance_destination, question_name: "Cluster, by name or URL", type: text, required: false}
  project: {variable: instance_project, question_name: "Argo CD project", type: text, required: false}
  uid: {variable: instance_uid, question_name: "Only this uid", type: text, required: false}
  force: {variable: instance_force, question_name: "Force once stalled", type: multiplechoice, required: false, choices: ["true", "false"]}
  keep_volumes: {variable: instance_keep_volumes, question_name: "Keep the volumes", type: multiplechoice, required: false, choices: ["true", "false"]}
  stall_timeout: {variable: instance_stall_timeout, question_name: "Seconds without progress", type: integer, required: false, min: 0, max: 86400}
  remove_finalizers: {variable: instance_remove_finalizers, question_name: "Finalizers to remove", type: text, required: false}
  repo_on_delete: {variable: instance_repo_on_delete, question_name: "Repository", type: multiplechoice, required: false, choices: [archive, keep, delete]}
  addon: {variable: addon_name, question_name: "Addon", type: text, required: true}
  addon_state: {variable: addon_state, question_name: "State", type: multiplechoice, required: false, choices: [present, absent]}
  addon_config: {variable: addon_config, question_name: "Settings, as YAML", type: textarea, required: false, max: 1000000}
  instances: {variable: fleet_instances, question_name: "Instances, as a YAML list", type: textarea, required: true, max: 1000000}
  batch: {variable: fleet_batch, question_name: "Instances at a time", type: integer, required: false, min: 0, max: 86400}
  cluster: {variable: cluster_destination, question_name: "Dead cluster, by name or URL", type: text, required: true}
  dead_for: {variable: cluster_dead_for, question_name: "Seconds that it must stay dead", type: integer, required: false, min: 1, max: 86400}
  gitea_org: {variable: instance_gitea_org, question_name: "Gitea organisation", type: text, required: false}
  definition: {variable: application_definition, question_name: "Application, as YAML", type: textarea, required: true, max: 1000000}
  application_uid: {variable: application_uid, question_name: "Only this uid", type: text, required: false}
  reader: {variable: platform_bootstrap_reader_username, question_name: "Argo CD's account in Gitea", type: text, required: true}
  reader_password: {variable: platform_bootstrap_reader_password, question_name: "Its token", type: password, required: true}
