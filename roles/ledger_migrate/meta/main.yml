---
galaxy_info:
  author: The gitops.lifecycle authors
  description: Move the instances' ledger from Gitea to Kubernetes
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
