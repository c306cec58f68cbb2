"""Options of the modules that call Kubernetes."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
requirements: [kubernetes, PyYAML]
options:
  kubeconfig:
    description:
      - The path of a kubeconfig, or its content as a mapping.
      - If unset, it is read from E(K8S_AUTH_KUBECONFIG), E(KUBECONFIG), C(~/.kube/config), and the pod's own account.
    type: raw
  context:
    description: The kubeconfig's context. If unset, it is read from E(K8S_AUTH_CONTEXT).
    type: str
  host:
    description: The API server's URL. If unset, it is read from E(K8S_AUTH_HOST).
    type: str
  api_key:
    description: A bearer token. If unset, it is read from E(K8S_AUTH_API_KEY).
    type: str
  ca_cert:
    description: The file of the cluster's CA. If unset, it is read from E(K8S_AUTH_SSL_CA_CERT).
    type: path
  client_cert:
    description: The file of a client certificate. If unset, it is read from E(K8S_AUTH_CERT_FILE).
    type: path
  client_key:
    description: The file of that certificate's key. If unset, it is read from E(K8S_AUTH_KEY_FILE).
    type: path
  validate_certs:
    description:
      Verify the server's certificate. If unset, it is read from E(K8S_AUTH_VERIFY_SSL), or else from the kubeconfig.
    type: bool
"""
