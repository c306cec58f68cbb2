---
# Names are unique only within an organisation, so what a module would look up in all of them is given by its id.
- name: Read the credential of an earlier set-up
  ansible.builtin.set_fact:
    awx_earlier: "{{ awx_present_credentials | last | default({}) }}"

- name: Read which fields its type has
  ansible.builtin.set_fact:
    awx_keeps_type: >-
      {{ awx_earlier | length > 0 and awx_credential_values | default({}) | difference(awx_earlier_fields) | length == 0 }}

- name: Require the secrets for a credential of the newer type
  ansible.builtin.assert:
    that: awx_keeps_type or awx_secrets_not_given | length == 0
    fail_msg: >-
      The credential lacks a field that you give, so a new one is made. AWX does not hand out the old secrets:
      also give {{ awx_secrets_not_given | join(', ') }} in awx_credential_values. Nothing was changed.
    quiet: true

- name: Create the credential type
  awx.awx.credential_type:
    name: "{{ awx_newest_type }}"
    kind: cloud
    inputs: "{{ awx_credential_inputs }}"
    injectors: "{{ awx_credential_injectors }}"

- name: Create the credential
  awx.awx.credential:
    name: "{{ awx_credential }}"
    organization: "{{ awx_organization }}"
    credential_type: "{{ awx_earlier.credential_type | string if awx_keeps_type else awx_newest_type }}"
    inputs: "{{ awx_merged_inputs if awx_credential_values is defined else omit }}"
    update_secrets: "{{ awx_rotate | default(false) }}"
  no_log: "{{ awx_credential_values is defined }}"
  register: awx_made_credential

- name: Create the project
  awx.awx.project:
    name: "{{ awx_project }}"
    organization: "{{ awx_organization }}"
    scm_type: git
    scm_url: "{{ awx_scm_url }}"
    scm_branch: "{{ awx_scm_branch | default(omit) }}"
    credential: "{{ awx_own_credentials[awx_scm_credential] | default(awx_scm_credential) | string if awx_scm_credential is defined else omit }}"
    default_environment: "{{ awx_execution_environment | default(omit, true) }}"
    # It counts as a change only if the commit is another.
    update_project: true

- name: Create the inventories
  awx.awx.inventory:
    name: "{{ item }}"
    organization: "{{ awx_organization }}"
  loop: ["{{ awx_local_inventory }}", "{{ awx_fleet_inventory }}"]
  register: awx_made_inventories

- name: Fill the fleet's inventory from the plugin
  awx.awx.inventory_source:
    name: Instances
    organization: "{{ awx_organization }}"
    inventory: "{{ awx_fleet_inventory }}"
    source: scm
    source_project: "{{ awx_project }}"
    source_path: playbooks/instances.tower.yml
    credential: "{{ awx_made_credential.id | string }}"
    # AWX puts these into the environment of the update. If none were sent, it would keep an earlier set-up's.
    source_vars: "{{ {'TOWER_LEDGER': awx_ledger} | combine({'TOWER_LEDGER_NAMESPACE': awx_ledger_namespace} if awx_ledger != 'gitea' else {}) }}"
    overwrite: true
    overwrite_vars: true
    update_on_launch: true
    execution_environment: "{{ awx_execution_environment | default(omit, true) }}"

- name: Sync it, since AWX slices a job only over hosts that it has stored
  awx.awx.inventory_source_update:
    name: Instances
    organization: "{{ awx_organization }}"
    inventory: "{{ awx_fleet_inventory }}"
    wait: true
  register: awx_synced
  changed_when: false
  # Before the bootstrap, there is no organisation in Gitea to list.
  failed_when: false

- name: Say that the sync has failed
  ansible.builtin.debug:
    msg: >-
      The inventory {{ awx_fleet_inventory }} could not be synced, so a rollout cannot start yet.
      {{ 'Its last update in AWX says why.' if awx_synced.id is defined else awx_synced.msg | default('') }}
      On a new platform, launch "Bootstrap the platform" first.
      {{ 'The update gets no second credential, so give kubeconfig in awx_credential_values.' if lacks_kubeconfig else '' }}
  vars:
    lacks_kubeconfig: >-
      {{ awx_ledger == 'kubernetes'
         and not (awx_earlier.inputs | default({}) | combine(awx_credential_values | default({}))).kubeconfig | default('') }}
  when: awx_synced.status | default('') != 'successful'

- name: Create a job template with a survey for each playbook
  awx.awx.job_template:
    name: "{{ item.name }}"
    organization: "{{ awx_organization }}"
    project: "{{ awx_project }}"
    playbook: playbooks/{{ item.playbook }}.yml
    inventory: "{{ awx_made_inventories.results[1 if item.over_fleet | default(false) else 0].id | string }}"
    credentials: >-
      {{ [awx_made_credential.id, awx_own_credentials[awx_kubernetes_credential] | default(awx_kubernetes_credential)]
         | select | map('string') | list }}
    extra_vars: >-
      {{ ({'instance_merge_values': true} if 'values' in item.asks else {})
         | combine(awx_ledger_variables[awx_ledger], awx_extra_vars | default({})) }}
    ask_variables_on_launch: "{{ awx_ask_variables }}"
    ask_job_type_on_launch: true
    ask_diff_mode_on_launch: true
    ask_limit_on_launch: "{{ item.over_fleet | default(false) }}"
    ask_job_slice_count_on_launch: "{{ item.over_fleet | default(false) }}"
    # The ledger keeps jobs apart, which AWX could do only within one template.
    allow_simultaneous: true
    survey_enabled: true
    survey_spec:
      name: "{{ item.name }}"
      description: ""
      spec: "{{ item.asks | map('extract', awx_questions) | list }}"
  loop: "{{ awx_templates }}"
  loop_control:
    label: "{{ item.name }}"

- name: Create the workflow that checks, deletes, asks before it forces, and creates
  awx.awx.workflow_job_template:
    name: "{{ awx_workflow }}"
    ask_variables_on_launch: "{{ awx_ask_variables }}"
    organization: "{{ awx_organization }}"
    allow_simultaneous: true
    survey_enabled: true
    survey_spec:
      name: Rebuild an instance
      description: ""
      spec: "{{ awx_workflow_asks | map('extract', awx_questions) | list }}"

- name: Create its nodes
  awx.awx.workflow_job_template_node:
    workflow: "{{ awx_workflow }}"
    organization: "{{ awx_organization }}"
    identifier: "{{ item.identifier }}"
    unified_job_template: "{{ item.template | default(omit) }}"
    lookup_organization: "{{ awx_organization if 'template' in item else omit }}"
    approval_node: "{{ item.approval | default(omit) }}"
    extra_data: "{{ item.answers | default(omit) }}"
  loop: "{{ awx_workflow_nodes }}"
  loop_control:
    label: "{{ item.identifier }}"

# In one task with an approval, the module would look for the links on that, and fail.
- name: Link them
  awx.awx.workflow_job_template_node:
    workflow: "{{ awx_workflow }}"
    organization: "{{ awx_organization }}"
    identifier: "{{ item.identifier }}"
    success_nodes: "{{ item.success | default([]) }}"
    failure_nodes: "{{ item.failure | default([]) }}"
  loop: "{{ awx_workflow_nodes }}"
  loop_control:
    label: "{{ item.identifier }}"
