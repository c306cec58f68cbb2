---
- name: Create the credential type
  awx.awx.credential_type:
    name: "{{ awx_credential_type }}"
    kind: cloud
    inputs: "{{ awx_credential_inputs }}"
    injectors: "{{ awx_credential_injectors }}"

- name: Create the credential
  awx.awx.credential:
    name: "{{ awx_credential }}"
    organization: "{{ awx_organization }}"
    credential_type: "{{ awx_credential_type }}"
    inputs: "{{ awx_credential_values | default(omit) }}"
    update_secrets: "{{ awx_rotate | default(false) }}"
  no_log: "{{ awx_credential_values is defined }}"

- name: Create the project
  awx.awx.project:
    name: "{{ awx_project }}"
    organization: "{{ awx_organization }}"
    scm_type: git
    scm_url: "{{ awx_scm_url }}"
    scm_branch: "{{ awx_scm_branch | default(omit) }}"
    credential: "{{ awx_scm_credential | default(omit) }}"

- name: Create the inventories
  awx.awx.inventory:
    name: "{{ item }}"
    organization: "{{ awx_organization }}"
  loop: ["{{ awx_local_inventory }}", "{{ awx_fleet_inventory }}"]

- name: Fill the fleet's inventory from the plugin
  awx.awx.inventory_source:
    name: Instances
    organization: "{{ awx_organization }}"
    inventory: "{{ awx_fleet_inventory }}"
    source: scm
    source_project: "{{ awx_project }}"
    source_path: playbooks/instances.tower.yml
    credential: "{{ awx_credential }}"
    overwrite: true
    overwrite_vars: true
    update_on_launch: true

- name: Create a job template with a survey for each playbook
  awx.awx.job_template:
    name: "{{ item.name }}"
    organization: "{{ awx_organization }}"
    project: "{{ awx_project }}"
    playbook: playbooks/{{ item.playbook }}.yml
    inventory: "{{ awx_fleet_inventory if item.over_fleet | default(false) else awx_local_inventory }}"
    credentials: ["{{ awx_credential }}"]
    extra_vars: "{{ awx_extra_vars | default({}) }}"
    ask_variables_on_launch: true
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
    name: Rebuild an instance, with approval for force
    organization: "{{ awx_organization }}"
    allow_simultaneous: true
    survey_enabled: true
    survey_spec:
      name: Rebuild an instance
      description: ""
      spec: "{{ ['code', 'values'] | map('extract', awx_questions) | list }}"
    destroy_current_nodes: false
    workflow_nodes:
      - identifier: check
        unified_job_template: {name: Check a re-create, type: job_template, organization: {name: "{{ awx_organization }}"}}
        related: {success_nodes: [{identifier: delete}]}
      - identifier: delete
        unified_job_template: {name: Delete an instance, type: job_template, organization: {name: "{{ awx_organization }}"}}
        # A node inherits its template's variables, and the create needs the repository.
        extra_data: {instance_force: "false", instance_repo_on_delete: archive}
        related: {success_nodes: [{identifier: create}], failure_nodes: [{identifier: approve}]}
      - identifier: approve
        unified_job_template: {name: "Force the stalled delete?", type: workflow_approval, timeout: 0}
        related: {success_nodes: [{identifier: force}]}
      - identifier: force
        unified_job_template: {name: Delete an instance, type: job_template, organization: {name: "{{ awx_organization }}"}}
        extra_data: {instance_force: "true", instance_repo_on_delete: archive, instance_already_stalled: true, instance_as_in_earlier_job: true}
        related: {success_nodes: [{identifier: create}]}
      - identifier: create
        unified_job_template: {name: Restore an instance, type: job_template, organization: {name: "{{ awx_organization }}"}}
