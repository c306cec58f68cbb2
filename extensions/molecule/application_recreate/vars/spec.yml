---
application_name: molecule-application
application_spec:
  source: {repoURL: "{{ lookup('ansible.builtin.env', 'LAB_CHART_REPO') }}", path: .}
  destination: {name: in-cluster, namespace: tenants}
  syncPolicy: {automated: {}}
