---
- name: Deploy or remove the shop
  gitops.lifecycle.argocd_application:
    name: shop
    state: "{{ shop_state }}"
    spec:
      project: default
      source: {repoURL: "{{ shop_repo }}", path: .}
      destination: {name: "{{ shop_cluster }}", namespace: tenants}
      syncPolicy: {automated: {}}
    ledger: kubernetes
    stall_timeout: "{{ shop_stall_timeout | default(omit) }}"
    force: "{{ shop_force }}"
  register: shop_result
