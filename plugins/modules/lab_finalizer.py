#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: lab_finalizer
short_description: Hold an object in the lab, so that its delete gets stuck
version_added: 1.1.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - It adds a finalizer that no controller removes, or removes that again.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle.controller
  - gitops.lifecycle._lifecycle.lab
options:
  kind:
    description: The object's kind.
    type: str
    required: true
    choices:
      [APIService, App, AppProject, Application, ApplicationSet, Bucket, ClusterRole, ClusterRoleBinding, ConfigMap,
       ControllerRevision, CustomResourceDefinition, Deployment, Event, GitRepository, HelmChart, HelmRelease,
       HelmRepository, Job, Kustomization, Namespace, Node, OCIRepository, PackageInstall, PackageRepository,
       PersistentVolumeClaim, Pod, PodDisruptionBudget, ReplicaSet, Role, RoleBinding, Secret, Service,
       ServiceAccount, StatefulSet, ValidatingAdmissionPolicy, Widget]
  name:
    description: The object's name.
    type: str
    required: true
  namespace:
    description: The object's namespace. It is ignored for a kind that has none.
    type: str
    default: tenants
  finalizer:
    description: The finalizer's name.
    type: str
    default: lab.example/hold
  state:
    description: Whether the object has the finalizer.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Hold a volume
  gitops.lifecycle.lab_finalizer:
    kind: PersistentVolumeClaim
    name: shop-data

- name: Release it
  gitops.lifecycle.lab_finalizer:
    kind: PersistentVolumeClaim
    name: shop-data
    state: absent
"""

RETURN = r"""
reason:
  description: A stable word for what went wrong. The troubleshooting page lists them.
  returned: failure
  type: str
"""
