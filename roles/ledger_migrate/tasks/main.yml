---
- name: Move each record, and close the old ledger
  gitops.lifecycle.tower_ledger_migrate:
  module_defaults:
    gitops.lifecycle.tower_ledger_migrate: "{{ lookup('gitops.lifecycle.answers', 'tower_ledger_migrate', prefix='instance_') }}"
  register: ledger_migrate_result
