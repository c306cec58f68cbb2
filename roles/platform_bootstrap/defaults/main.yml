---
platform_bootstrap_gitea_org: ""
platform_bootstrap_ledger_repo: tower-operations
platform_bootstrap_project: tenants
platform_bootstrap_destinations: []
platform_bootstrap_chart_repo: ""
platform_bootstrap_gitea_clone_url: ""
platform_bootstrap_webhook_url: ""
platform_bootstrap_webhook_secret: ""
