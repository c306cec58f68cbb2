---
namespace: gitops
name: lifecycle
version: 2.0.0
readme: README.md
authors:
  - The gitops.lifecycle authors
description: >-
  Create, change and delete GitOps-managed applications and tenant instances
  without letting a create land on a delete that is still cascading.
license:
  - GPL-3.0-or-later
tags: [infrastructure, cloud, gitops, argocd, gitea, flux, kubernetes]
# Galaxy requires this field. The project has no public home yet.
repository: https://git.example.com/gitops/lifecycle
build_ignore:
  - .*
  - "*/__pycache__"
  - Makefile
  - dist
  - extensions
  - playbooks/collections
  - playbooks/instances.tower.yml
  - pyproject.toml
  - tests
