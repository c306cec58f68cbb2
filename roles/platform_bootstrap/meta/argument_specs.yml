---
argument_specs:
  main:
    short_description: Prepare Gitea and Argo CD for tenant instances
    description:
      - It makes the organisation, the ledger, a push webhook, Argo CD's repository credential and a project.
      - Run it with an administrator's credentials, and again to rotate the reader's password.
      - With C(instance_ledger) or C(TOWER_LEDGER) set to V(kubernetes), a new ledger in Gitea is archived at once.
      - A project that exists keeps its settings, except for the destinations or the chart repository if you give them.
    options:
      platform_bootstrap_gitea_org:
        description: The Gitea organisation. If unset, it is read from C(GITEA_ORG).
        type: str
      platform_bootstrap_reader_username:
        description: The Gitea account with which Argo CD reads the organisation's repositories.
        type: str
        required: true
      platform_bootstrap_reader_password:
        description: That account's token or password.
        type: str
        required: true
        no_log: true
      platform_bootstrap_ledger_repo:
        description: The ledger's repository.
        type: str
        default: tower-operations
      platform_bootstrap_project:
        description: The Argo CD project, whose spec this role owns.
        type: str
        default: tenants
      platform_bootstrap_destinations:
        description: The project's destinations, as Argo CD spells them. A new project gets the namespace C(tenants) anywhere.
        type: list
        elements: dict
      platform_bootstrap_chart_repo:
        description: The chart's repository, if it lies outside the organisation.
        type: str
      platform_bootstrap_gitea_clone_url:
        description: The base URL under which Argo CD reaches Gitea. Defaults to the one that Gitea gives for itself.
        type: str
      platform_bootstrap_webhook_url:
        description: Argo CD's C(/api/webhook) as Gitea reaches it. By default it is made from C(ARGOCD_SERVER), if that is set.
        type: str
      platform_bootstrap_webhook_secret:
        description: The webhook's secret, if Argo CD has one.
        type: str
        no_log: true
