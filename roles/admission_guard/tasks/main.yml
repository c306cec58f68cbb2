---
- name: Install or remove the policies, and wait until the API server enforces them
  gitops.lifecycle.argocd_admission_guard:
  module_defaults:
    gitops.lifecycle.argocd_admission_guard: >-
      {{ lookup('gitops.lifecycle.answers', 'argocd_admission_guard', prefix='admission_guard_') }}
  register: admission_guard_result
