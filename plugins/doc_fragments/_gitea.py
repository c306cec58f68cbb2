"""Options of the modules that call Gitea."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
requirements: [requests, PyYAML]
options:
  gitea_url:
    description:
      Gitea's URL. If unset, it is read from E(GITEA_BASE_URL). An empty variable counts as unset. No redirect is
      followed.
    type: str
  gitea_token:
    description: An access token. If unset, it is read from E(GITEA_TOKEN).
    type: str
  gitea_username:
    description: The account to log in with. If unset, it is read from E(GITEA_USERNAME).
    type: str
  gitea_password:
    description: That account's password. If unset, it is read from E(GITEA_PASSWORD).
    type: str
  gitea_validate_certs:
    description: Verify Gitea's certificate. Defaults to V(true), unless E(GITEA_INSECURE) is true.
    type: bool
  gitea_ca_cert:
    description: The file of a private CA. If unset, it is read from E(GITEA_CA_CERT).
    type: path
  gitea_client_cert:
    description: The file of a client certificate. If unset, it is read from E(GITEA_CLIENT_CERT).
    type: path
  gitea_client_key:
    description: The file of that certificate's key. If unset, it is read from E(GITEA_CLIENT_KEY).
    type: path
  gitea_headers:
    description: Further headers for each request, such as those that an access proxy wants.
    type: dict
"""

    WEBHOOKS = r"""
options:
  webhooks:
    description: Webhooks, each known by its URL. Those that are not listed stay.
    type: list
    elements: dict
    suboptions:
      url:
        description: Where the events go.
        type: str
        required: true
      events:
        description: The events to send.
        type: list
        elements: str
        choices: [push, create, delete, fork, release, repository, wiki, package, issues, pull_request]
        default: [push]
      type:
        description: The format of the payload. Argo CD reads both.
        type: str
        choices: [gitea, gogs]
        default: gitea
      active:
        description: Whether events are sent.
        type: bool
        default: true
      branch_filter:
        description: A pattern for the branches whose events are sent.
        type: str
        default: "*"
      secret:
        description:
          The key that signs the payload. Gitea never shows it, so to change it alone, remove the webhook first.
        type: str
      authorization_header:
        description:
          The value of the Authorization header. From Gitea 1.27 it is not shown either, and so is like the secret.
        type: str
      state:
        description: Whether the webhook exists.
        type: str
        choices: [present, absent]
        default: present
"""
