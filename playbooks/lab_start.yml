---
- name: Start the lab
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Start Kubernetes, Argo CD and Gitea
      gitops.lifecycle.lab:
        argocd_version: "{{ lab_argocd_version | default(omit) }}"
        argocd_crds: "{{ lab_argocd_crds | default(omit) }}"
