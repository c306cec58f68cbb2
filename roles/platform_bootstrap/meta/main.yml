---
galaxy_info:
  author: The gitops.lifecycle authors
  description: Make an empty Gitea and Argo CD ready for the first instance
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
