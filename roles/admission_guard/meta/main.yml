---
galaxy_info:
  author: The gitops.lifecycle authors
  description: Have Kubernetes hold the create gate against every tool
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
