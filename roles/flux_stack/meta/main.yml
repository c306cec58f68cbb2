---
galaxy_info:
  author: The gitops.lifecycle authors
  description: Apply Flux releases in dependency order, or remove them in reverse
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
