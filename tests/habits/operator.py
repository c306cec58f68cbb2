"""Plays the operator of a Widget."""

import secrets


def be_the_operator(kube, namespace, code):
    """Give a Widget a volume and a password, or take back those that it had."""
    if not (widget := kube.get("Widget", code, namespace)) or "deletionTimestamp" in widget["metadata"]:
        return
    owner = {"apiVersion": widget["apiVersion"], "kind": "Widget", "name": code, "controller": True}
    metadata = {"ownerReferences": [{**owner, "uid": widget["metadata"]["uid"], "blockOwnerDeletion": True}]}
    claim = {"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}
    for kind, fields in {
        "PersistentVolumeClaim": claim,
        "Secret": {"stringData": {"password": secrets.token_hex()}},
    }.items():
        if not kube.patch(kind, f"{code}-widget", namespace, {"metadata": metadata}, allow=[404]):
            kube.create(kind, f"{code}-widget", namespace, metadata, **fields)
