---
galaxy_info:
  author: The gitops.lifecycle authors
  description: Delete a tenant instance, by force if its cascade stalls
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
