"""Changes the settings of the lab's Argo CD."""

import contextlib


@contextlib.contextmanager
def argocd_setting(lab, key, value):
    """Change a key of argocd-cm for the length of a block. That affects every Application."""

    def write(text):
        lab.kube.patch("ConfigMap", "argocd-cm", "argocd", {"data": {key: text}})
        # The controller has no endpoint that shows its settings, and reads them as quickly as the server does.
        lab.argocd.call("GET", "/settings")

    before = lab.kube.get("ConfigMap", "argocd-cm", "argocd")["data"].get(key)
    try:
        write(value)
        yield
    finally:
        write(before)
