"""Finds the cluster and the credentials as kubernetes.core does, through the official client."""

from __future__ import annotations

import os
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from .._base import scratch
from .._base.errors import InputError
from .._base.libraries import require
from .._base.task import Json, Task

KUBERNETES: dict[str, Json] = {
    "kubeconfig": {"type": "raw", "no_log": False},
    "context": {"type": "str"},
    "host": {"type": "str"},
    "api_key": {"type": "str", "no_log": True},
    "ca_cert": {"type": "path"},
    "client_cert": {"type": "path"},
    "client_key": {"type": "path", "no_log": False},
    "validate_certs": {"type": "bool"},
}
# AWX's credential uses the older names.
_OLDER_NAMES = {
    "ca_cert": "SSL_CA_CERT",
    "client_cert": "CERT_FILE",
    "client_key": "KEY_FILE",
    "validate_certs": "VERIFY_SSL",
}
_ATTRIBUTES = {"host": "host", "ca_cert": "ssl_ca_cert", "client_cert": "cert_file", "client_key": "key_file"}


def configuration(task: Task, params: Json) -> Any:
    """Return the official client's Configuration."""
    require("kubernetes")
    # Imported late: it is slow to load, and the other modules do without it.
    from kubernetes import client

    chosen = {name: _setting(params, name) for name in KUBERNETES}
    found = client.Configuration()
    has_credentials = chosen["api_key"] or chosen["client_cert"]
    if chosen["kubeconfig"] or chosen["context"] or not (chosen["host"] and has_credentials):
        _load(found, chosen["kubeconfig"], chosen["context"])
    for name, attribute in _ATTRIBUTES.items():
        if chosen[name] and name != "host" and not os.path.exists(chosen[name]):
            raise InputError(f"{name} is not the path of a file that can be read")
        setattr(found, attribute, chosen[name] or getattr(found, attribute))
    found.host = (found.host if "://" in found.host else f"https://{found.host}").rstrip("/")
    if chosen["validate_certs"] is not None:
        try:
            found.verify_ssl = boolean(chosen["validate_certs"])
        except TypeError:
            raise InputError("K8S_AUTH_VERIFY_SSL must be true or false") from None
    if token := (chosen["api_key"] or "").strip():
        task.secrets.add(token)
        # The client's versions differ in the name that they look under.
        found.api_key = dict.fromkeys(("authorization", "BearerToken"), f"Bearer {token}")
        found.refresh_api_key_hook = None
    return found


def _setting(params: Json, name: str) -> Any:
    if params.get(name) not in (None, ""):
        return params[name]
    variables = (f"K8S_AUTH_{each}" for each in (name.upper(), _OLDER_NAMES.get(name, name.upper())))
    return next((os.environ[each] for each in variables if os.environ.get(each, "").strip()), None)


def _load(found: Any, kubeconfig: Any, context: str | None) -> None:
    from kubernetes import config

    # The client reads this variable once, when it is imported, which may be before a task's `environment`.
    source = kubeconfig or os.environ.get("KUBECONFIG", "").strip()
    options = {"context": context, "client_configuration": found, "persist_config": False}
    options["temp_file_path"] = str(scratch.for_keys())
    if isinstance(source, str) and "\n" in source:
        raise InputError("kubeconfig must be a path or a mapping", advice="For its text, add the filter from_yaml.")
    try:
        if isinstance(source, dict):
            config.load_kube_config_from_dict(source, **options)
        elif (
            not source
            and os.environ.get("KUBERNETES_SERVICE_HOST")
            and not os.path.exists(os.path.expanduser("~/.kube/config"))
        ):
            config.load_incluster_config(found)
        else:
            config.load_kube_config(str(source or "~/.kube/config"), **options)
    except config.ConfigException as error:
        advice = "Give a kubeconfig (KUBECONFIG), or a host with an API key (K8S_AUTH_HOST, K8S_AUTH_API_KEY)."
        raise InputError("no usable Kubernetes credentials were found", quote=str(error), advice=advice) from None
    except Exception as error:
        # A parser's own message would show the file's secrets.
        raise InputError(f"the kubeconfig cannot be read ({type(error).__name__})") from None
