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
      register: lab_started

    - name: Say how a shell reaches it
      ansible.builtin.debug:
        msg: "To use the lab from a shell, run: . {{ (lab_started.folder ~ '/lab.env') | quote }}"
      when: lab_started.folder is defined
