---
# Give awx_scm_url. Any of these can be overridden with -e.
awx_organization: Default
awx_project: gitops.lifecycle
awx_credential_type: Argo CD and Gitea
awx_credential: Tower platform
awx_local_inventory: Tower control
awx_fleet_inventory: Tower instances
awx_workflow: Rebuild an instance, with approval for force
# With this on, anyone with Execute can set instance_gitea_url, and so have the tokens sent to any address.
awx_ask_variables: false
# For the ledger in Kubernetes: its namespace, and the name of a credential of AWX's type for Kubernetes, if the jobs
# are not to use the kubeconfig in awx_credential_values.
awx_ledger: gitea
awx_ledger_namespace: gitops-lifecycle
awx_kubernetes_credential: ""
awx_ledger_variables:
  gitea: {}
  kubernetes:
    instance_ledger: kubernetes
    instance_ledger_namespace: "{{ awx_ledger_namespace }}"
    application_ledger: kubernetes
    application_ledger_namespace: "{{ awx_ledger_namespace }}"
# The default is AWX's own newest, if there is one of that name.
awx_execution_environment: >-
  {{ query('awx.awx.controller_api', 'execution_environments', query_params={'name': 'AWX EE (latest)'})
     | map(attribute='name') | first | default('') }}

# AWX replaces a credential's inputs whole. It shows a secret as $encrypted$, and keeps one that is sent back so.
awx_present_credentials: >-
  {{ query('awx.awx.controller_api', 'credentials',
           query_params={'name': awx_credential, 'organization__name': awx_organization,
                         'credential_type__name__startswith': awx_credential_type, 'order_by': 'id'}) }}
awx_merged_inputs: "{{ awx_earlier.inputs | default({}) | combine(awx_credential_values) }}"
awx_secrets_not_given: >-
  {{ awx_earlier.inputs | default({}) | dict2items | selectattr('value', 'eq', '$encrypted$') | map(attribute='key')
     | difference(awx_credential_values | default({})) }}
# The fields of a type that is in use cannot be changed. So each set of them is a type of its own.
awx_newest_type: "{{ awx_credential_type }} {{ (awx_credential_inputs | to_json(sort_keys=true) | hash('sha256'))[:6] }}"
awx_earlier_fields: >-
  {{ query('awx.awx.controller_api', 'credential_types', query_params={'id': awx_earlier.credential_type})[0].inputs.fields
     | map(attribute='id') | list }}
awx_own_credentials: >-
  {{ query('awx.awx.controller_api', 'credentials', query_params={'organization__name': awx_organization}, return_all=true)
     | items2dict(key_name='name', value_name='id') }}

awx_credential_inputs:
  fields:
    - {id: argocd_url, label: Argo CD URL, type: string}
    - {id: argocd_token, label: Argo CD token, type: string, secret: true}
    - {id: argocd_username, label: Argo CD account, type: string}
    - {id: argocd_password, label: Argo CD password, type: string, secret: true}
    - {id: gitea_url, label: Gitea URL, type: string}
    - {id: gitea_token, label: Gitea token, type: string, secret: true}
    - {id: gitea_org, label: Gitea organisation, type: string}
    - {id: git_username, label: Account for values_repo, type: string}
    - {id: git_password, label: Its password or token, type: string, secret: true}
    - {id: git_hosts, label: Hosts that may get these, type: string}
    - {id: git_ssh_key, label: Or its SSH key, type: string, secret: true, multiline: true}
    - {id: git_known_hosts, label: Host keys for values_repo, type: string, multiline: true}
    - {id: git_ca_cert, label: Private CA of values_repo, type: string, multiline: true}
    - {id: ca, label: Private CA of both, type: string, multiline: true}
    - {id: kubeconfig, label: Kubeconfig for the ledger, type: string, secret: true, multiline: true}
    # AWX injects an unset boolean as False, so the box must mean the unsafe choice.
    - {id: insecure, label: Do not verify certificates, type: boolean}

# Variables of the environment, since an inventory update gets no others.
awx_credential_injectors:
  file:
    template.ca: !unsafe "{{ ca }}"
    template.kubeconfig: !unsafe "{{ kubeconfig }}"
  env:
    ARGOCD_SERVER: !unsafe "{{ argocd_url }}"
    ARGOCD_AUTH_TOKEN: !unsafe "{{ argocd_token }}"
    ARGOCD_AUTH_USERNAME: !unsafe "{{ argocd_username }}"
    ARGOCD_AUTH_PASSWORD: !unsafe "{{ argocd_password }}"
    ARGOCD_CA_CERT: !unsafe "{{ tower.filename.ca if ca else '' }}"
    ARGOCD_INSECURE: !unsafe "{{ insecure }}"
    GITEA_BASE_URL: !unsafe "{{ gitea_url }}"
    GITEA_TOKEN: !unsafe "{{ gitea_token }}"
    GITEA_ORG: !unsafe "{{ gitea_org }}"
    GITEA_CA_CERT: !unsafe "{{ tower.filename.ca if ca else '' }}"
    GITEA_INSECURE: !unsafe "{{ insecure }}"
    KUBECONFIG: !unsafe "{{ tower.filename.kubeconfig if kubeconfig else '' }}"
    GIT_USERNAME: !unsafe "{{ git_username }}"
    GIT_HOSTS: !unsafe "{{ git_hosts }}"
    GIT_PASSWORD: !unsafe "{{ git_password }}"
    GIT_SSH_KEY: !unsafe "{{ git_ssh_key }}"
    GIT_KNOWN_HOSTS: !unsafe "{{ git_known_hosts }}"
    GIT_CA_CERT: !unsafe "{{ git_ca_cert }}"

# A survey has what the job's messages may advise, since nothing else can be set at launch.
awx_asked_to_deploy: [if_frozen, stall_timeout, adopt, delete_shared_namespace]
awx_asked_to_change: [on_failure, review, if_deleting, delete_volumes, rotate_secrets, wait]
awx_asked_to_create: [if_deleting, reuse_data, forget_leftovers, force, remove_finalizers]
awx_asked_to_delete:
  [uid, keep_volumes, delete_volumes, force, remove_finalizers, stall_timeout, protected, ignore_dependants,
   delete_shared_namespace, adopt, forget_leftovers]

awx_templates:
  - name: Create an instance
    playbook: instance_create
    asks: "{{ ['code', 'values', 'chart_repo', 'chart', 'values_path', 'destination', 'project', 'wait'] + awx_asked_to_deploy + awx_asked_to_create }}"
  - name: Change an instance
    playbook: instance_update
    asks: "{{ ['code', 'values', 'chart_revision'] + awx_asked_to_change + awx_asked_to_deploy }}"
  - {name: Preview a change, playbook: instance_preview, asks: [code, values, chart_revision, delete_volumes, rotate_secrets, adopt, delete_shared_namespace]}
  - name: Roll an instance back
    playbook: instance_rollback
    asks: "{{ ['code', 'rollback_to', 'review', 'if_deleting', 'rotate_secrets', 'wait'] + awx_asked_to_deploy }}"
  - name: Delete an instance
    playbook: instance_delete
    asks: "{{ ['code'] + awx_asked_to_delete + ['repo_on_delete', 'keep_namespace', 'reuse_data', 'as_in_earlier_job'] }}"
  - name: Delete an instance after a grace period
    playbook: instance_delete
    asks: "{{ ['code', 'delete_after'] + awx_asked_to_delete + ['repo_on_delete', 'keep_namespace', 'if_frozen'] }}"
  - name: Re-create an instance
    playbook: instance_recreate
    asks: "{{ ['code', 'values', 'destination', 'if_frozen', 'rotate_secrets'] + awx_asked_to_delete }}"
  - {name: Check a re-create, playbook: instance_check, asks: [code, values, destination, if_frozen, keep_volumes, rotate_secrets, adopt, forget_leftovers]}
  - {name: Confirm a stalled delete, playbook: instance_stalled, asks: [code]}
  - name: Restore an instance
    playbook: instance_restore
    asks: "{{ ['code', 'values', 'destination', 'rotate_secrets'] + awx_asked_to_deploy + awx_asked_to_create | reject('eq', 'reuse_data') | list }}"
  - name: Apply an addon
    playbook: instance_addon
    asks: "{{ ['code', 'addon', 'addon_state', 'addon_config'] + awx_asked_to_change + awx_asked_to_deploy }}"
  - {name: Explain an instance, playbook: instance_info, asks: [code, diagnose]}
  - {name: Audit the fleet, playbook: fleet_audit, asks: [gitea_org, include_unmanaged, since]}
  - name: Suspend an instance
    playbook: instance_suspend
    asks: "{{ ['code', 'if_deleting', 'wait'] + awx_asked_to_deploy }}"
  - name: Resume an instance
    playbook: instance_resume
    asks: "{{ ['code', 'if_deleting', 'delete_volumes', 'rotate_secrets', 'wait'] + awx_asked_to_deploy }}"
  - {name: Purge the instances that are due, playbook: fleet_purge, asks: [concurrency, max_failures]}
  - name: Converge the fleet
    playbook: fleet_converge
    asks: >-
      {{ ['instances', 'chart_repo', 'wait', 'protected', 'ignore_dependants', 'concurrency', 'max_failures']
         + awx_asked_to_deploy + awx_asked_to_create }}
  - name: Roll out to the fleet
    playbook: fleet_rollout
    asks: "{{ ['values', 'chart_revision', 'batch', 'rollback', 'if_deleting'] + awx_asked_to_deploy }}"
    over_fleet: true
  - name: Retire a dead cluster
    playbook: cluster_retire
    asks: [cluster, dead_for, remove_finalizers, protected, ignore_dependants, delete_shared_namespace]
  - name: Re-create an Application
    playbook: application_recreate
    asks:
      [definition, application_uid, application_if_frozen, application_force, application_remove_finalizers,
       application_stall_timeout, application_protected, application_delete_shared_namespace, application_adopt,
       application_forget_leftovers, application_keep_volumes, application_rotate_secrets]
  - {name: Bootstrap the platform, playbook: platform_bootstrap, asks: [reader, reader_password]}
  - {name: Check the platform, playbook: preflight, asks: [chart_repo, destination, project]}

# A workflow's answers reach all its nodes, and win over theirs. So it asks nothing that a node sets.
awx_workflow_asks:
  [code, values, keep_volumes, remove_finalizers, stall_timeout, if_frozen, protected, ignore_dependants,
   delete_shared_namespace, adopt, forget_leftovers, rotate_secrets]
# A node may set only what its template's survey has.
awx_workflow_nodes:
  - {identifier: create, template: Restore an instance}
  - identifier: force
    template: Delete an instance
    answers:
      {instance_force: "true", instance_repo_on_delete: archive, instance_keep_namespace: "true", instance_reuse_data: "true",
       instance_as_in_earlier_job: "true"}
    success: [create]
  - {identifier: approve, approval: {name: "Force the stalled delete?", timeout: 0}, success: [force]}
  - {identifier: stalled, template: Confirm a stalled delete, success: [approve]}
  - identifier: delete
    template: Delete an instance
    # A node inherits its template's variables, and the create needs the repository and the Namespace.
    answers: {instance_force: "false", instance_repo_on_delete: archive, instance_keep_namespace: "true", instance_reuse_data: "true"}
    success: [create]
    failure: [stalled]
  - {identifier: check, template: Check a re-create, success: [delete]}

awx_questions:
  code: {variable: instance_code, question_name: "Code", type: text, required: true}
  values: {variable: instance_values, question_name: "Values to merge in, as YAML", type: textarea, required: false, max: 1000000}
  chart_repo: {variable: instance_chart_repo, question_name: "Chart repository", type: text, required: false}
  chart: {variable: instance_chart, question_name: "Chart, in a Helm repository", type: text, required: false}
  values_path: {variable: instance_values_path, question_name: "File of the values", type: text, required: false}
  keep_namespace: {variable: instance_keep_namespace, question_name: "Keep its Namespace", type: multiplechoice, required: false, choices: ["true", "false"]}
  include_unmanaged:
    {variable: instance_include_unmanaged, question_name: "List what could be adopted", type: multiplechoice, required: false, choices: ["true", "false"]}
  chart_revision: {variable: instance_chart_revision, question_name: "Chart revision", type: text, required: false}
  destination: {variable: instance_destination, question_name: "Cluster, by name or URL", type: text, required: false}
  project: {variable: instance_project, question_name: "Argo CD project", type: text, required: false}
  uid: {variable: instance_uid, question_name: "Only this uid", type: text, required: false}
  force: {variable: instance_force, question_name: "Force once stalled", type: multiplechoice, required: false, choices: ["true", "false"]}
  keep_volumes: {variable: instance_keep_volumes, question_name: "Keep the volumes", type: multiplechoice, required: false, choices: ["true", "false"]}
  stall_timeout: {variable: instance_stall_timeout, question_name: "Seconds without progress", type: integer, required: false, min: 0, max: 86400}
  remove_finalizers: {variable: instance_remove_finalizers, question_name: "Finalizers to remove", type: text, required: false}
  delete_after: {variable: instance_delete_after, question_name: "Suspend now and delete after, such as 30d", type: text, required: true}
  since: {variable: instance_since, question_name: "List the operations since, such as 7d", type: text, required: false}
  repo_on_delete: {variable: instance_repo_on_delete, question_name: "Repository", type: multiplechoice, required: false, choices: [archive, keep, delete]}
  delete_volumes:
    {variable: instance_delete_volumes, question_name: "Let it delete volumes",
     type: multiplechoice, required: false, choices: ["true", "false"]}
  rotate_secrets: {variable: instance_rotate_secrets, question_name: "Keys to make anew, as Secret/key", type: text, required: false}
  protected: {variable: instance_protected, question_name: "Protected", type: multiplechoice, required: false, choices: ["true", "false"]}
  ignore_dependants:
    {variable: instance_ignore_dependants, question_name: "Delete although others depend on it",
     type: multiplechoice, required: false, choices: ["true", "false"]}
  delete_shared_namespace:
    {variable: instance_delete_shared_namespace, question_name: "Delete a shared Namespace",
     type: multiplechoice, required: false, choices: ["true", "false"]}
  adopt: {variable: instance_adopt, question_name: "Take over what lacks our mark", type: multiplechoice, required: false, choices: ["true", "false"]}
  reuse_data:
    {variable: instance_reuse_data, question_name: "It is the same tenant as before",
     type: multiplechoice, required: false, choices: ["true", "false"]}
  forget_leftovers:
    {variable: instance_forget_leftovers, question_name: "Forget the leftovers on record",
     type: multiplechoice, required: false, choices: ["true", "false"]}
  wait: {variable: instance_wait, question_name: "Wait for the rollout", type: multiplechoice, required: false, choices: ["true", "false"]}
  as_in_earlier_job:
    {variable: instance_as_in_earlier_job, question_name: "In a workflow, go on with the earlier job's stall",
     type: multiplechoice, required: false, choices: ["true", "false"]}
  if_deleting: {variable: instance_if_deleting, question_name: "If a delete is unfinished", type: multiplechoice, required: false, choices: [wait, fail]}
  if_frozen: {variable: instance_if_frozen, question_name: "If a sync window is closed", type: multiplechoice, required: false, choices: [fail, wait, override]}
  on_failure: {variable: instance_on_failure, question_name: "If the rollout fails", type: multiplechoice, required: false, choices: [keep, rollback]}
  review: {variable: instance_review, question_name: "Propose it for review", type: multiplechoice, required: false, choices: ["true", "false"]}
  rollback_to: {variable: instance_rollback_to, question_name: "Commit to go back to, if not the previous", type: text, required: false}
  rollback: {variable: fleet_rollback, question_name: "Roll a failed batch back", type: multiplechoice, required: false, choices: ["true", "false"]}
  diagnose: {variable: instance_diagnose, question_name: "Show events and logs", type: multiplechoice, required: false, choices: ["true", "false"]}
  addon: {variable: addon_name, question_name: "Addon", type: text, required: true}
  addon_state: {variable: addon_state, question_name: "State", type: multiplechoice, required: false, choices: [present, absent]}
  addon_config: {variable: addon_config, question_name: "Settings, as YAML", type: textarea, required: false, max: 1000000}
  instances: {variable: fleet_instances, question_name: "Instances, as a YAML list", type: textarea, required: true, max: 1000000}
  concurrency: {variable: fleet_concurrency, question_name: "Instances at once", type: integer, required: false, min: 1, max: 1000}
  max_failures: {variable: fleet_max_failures, question_name: "Failures to tolerate", type: integer, required: false, min: 0, max: 100000}
  batch: {variable: fleet_batch, question_name: "Instances at a time", type: integer, required: false, min: 0, max: 86400}
  cluster: {variable: cluster_destination, question_name: "Dead cluster, by name or URL", type: text, required: true}
  dead_for: {variable: cluster_dead_for, question_name: "Seconds that it must stay dead", type: integer, required: false, min: 1, max: 86400}
  gitea_org: {variable: instance_gitea_org, question_name: "Gitea organisation", type: text, required: false}
  definition: {variable: application_definition, question_name: "Application, as YAML", type: textarea, required: true, max: 1000000}
  application_uid: {variable: application_uid, question_name: "Only this uid", type: text, required: false}
  application_if_frozen:
    {variable: application_if_frozen, question_name: "If a sync window is closed",
     type: multiplechoice, required: false, choices: [fail, wait, override]}
  application_force: {variable: application_force, question_name: "Force once stalled", type: multiplechoice, required: false, choices: ["true", "false"]}
  application_remove_finalizers: {variable: application_remove_finalizers, question_name: "Finalizers to remove", type: text, required: false}
  application_stall_timeout:
    {variable: application_stall_timeout, question_name: "Seconds without progress",
     type: integer, required: false, min: 0, max: 86400}
  application_adopt:
    {variable: application_adopt, question_name: "Take over what lacks our mark",
     type: multiplechoice, required: false, choices: ["true", "false"]}
  application_forget_leftovers:
    {variable: application_forget_leftovers, question_name: "Forget the leftovers on record",
     type: multiplechoice, required: false, choices: ["true", "false"]}
  application_keep_volumes:
    {variable: application_keep_volumes, question_name: "Keep the volumes", type: multiplechoice, required: false, choices: ["true", "false"]}
  application_rotate_secrets: {variable: application_rotate_secrets, question_name: "Keys to make anew, as Secret/key", type: text, required: false}
  application_protected: {variable: application_protected, question_name: "Protected", type: multiplechoice, required: false, choices: ["true", "false"]}
  application_delete_shared_namespace:
    {variable: application_delete_shared_namespace, question_name: "Delete a shared Namespace",
     type: multiplechoice, required: false, choices: ["true", "false"]}
  reader: {variable: platform_bootstrap_reader_username, question_name: "Argo CD's account in Gitea", type: text, required: true}
  reader_password: {variable: platform_bootstrap_reader_password, question_name: "Its token", type: password, required: true}
