---
galaxy_info:
  author: The gitops.lifecycle authors
  description: Delete an Argo CD Application, and only then create it again
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
