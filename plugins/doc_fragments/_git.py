"""Options of the modules that use git."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  git_username:
    description: The account for a repository over HTTPS. If unset, it is read from E(GIT_USERNAME).
    type: str
    version_added: 1.1.0
  git_password:
    description:
      Its password or token. If unset, it is read from E(GIT_PASSWORD), or else from git's own credential helpers.
    type: str
    version_added: 1.1.0
  git_hosts:
    description:
      - The hosts that may get the git credentials, each as C(host), C(host:port) or, for plain HTTP, C(http://host:port).
      - If unset, it is read from E(GIT_HOSTS), separated by commas. It defaults to the hosts of O(gitea_url), of the
        task's own C(values_repo) or C(repo), and of the instance's record. An entry of a fleet adds none.
    type: list
    elements: str
    version_added: 2.0.0
  git_ssh_key:
    description:
      The private key for a repository over SSH, as a path or as text. If unset, it is read from E(GIT_SSH_KEY),
      or else from ssh's own keys and agent. Text is kept in memory, which takes Linux.
    type: str
    version_added: 1.1.0
  git_known_hosts:
    description:
      The trusted host keys, as a path or as text. If unset, it is read from E(GIT_KNOWN_HOSTS), or else from ssh's own
      files. An unknown host is always refused.
    type: str
    version_added: 1.1.0
  git_ca_cert:
    description: A private CA for a repository, as a path or as text. If unset, it is read from E(GIT_CA_CERT).
    type: str
    version_added: 1.1.0
"""

    REPOSITORY = r"""
options:
  repo:
    description: The address of the repository, over HTTPS or SSH. On Gitea, the credentials for its API serve too.
    type: str
    required: true
  branch:
    description: The branch that Argo CD deploys. Defaults to the repository's default branch.
    type: raw
  delete_volumes:
    description: Let the change take volumes, also the claims of a deleted Application's StatefulSets.
    type: bool
  keep_volumes:
    description:
      Keep the volumes and passwords that the change would take. If another Application renders them, as after a
      rename, that takes them over.
    type: bool
  delete_shared_namespace:
    description: Let the change delete a Namespace to which another Application deploys.
    type: bool
  protected:
    description: With V(false), the change may delete what has the mark of protection.
    type: bool
  reuse_data:
    description: Let a new Application take over the volumes that an earlier one has left.
    type: bool
    default: false
  adopt:
    description:
      - Let the change take over a volume or an Application that is there, and that nobody owns.
      - Go on although an Application can only render once the change has brought its credential or its cluster.
    type: bool
    default: false
"""
