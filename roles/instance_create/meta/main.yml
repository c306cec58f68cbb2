---
galaxy_info:
  author: The gitops.lifecycle authors
  description: Create or change a tenant instance, after any delete of its code has ended
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
