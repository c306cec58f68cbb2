"""A job with the create gate switched off, to show that the soak finds what the gate prevents.

Its create does what Tower's did: an upsert, believed when Argo CD says yes.
"""

import json
import os
import sys

from lab.lab import Lab

from ..driver import Job, run
from ..integration.subjects import CASCADE, NAMESPACE


class UngatedJob(Job):
    program = __name__


def create(lab, code):
    spec = {
        "project": "default",
        "source": {"repoURL": lab.chart_repo, "path": "."},
        "destination": {"name": "in-cluster", "namespace": NAMESPACE},
        "syncPolicy": {"automated": {"selfHeal": True}},
    }
    metadata = {
        "name": code,
        "finalizers": [CASCADE],
        "annotations": {"gitops.lifecycle/ledger": "tower/tower-operations"},
    }
    created = lab.argocd.call(
        "POST", "/applications", {"metadata": metadata, "spec": spec}, upsert="true", allow=[404, 409, 500]
    )
    return {"changed": True, "uid": created["metadata"]["uid"]} if created else {"failed": True, "reason": "conflict"}


if __name__ == "__main__":
    params = json.loads(sys.argv[2])
    if "code" not in params or params.get("state") == "absent" or params.get("preflight"):
        print(json.dumps(run(sys.argv[1], **params)))
    else:
        print(json.dumps(create(Lab.attach(os.environ["LAB_FOLDER"]), params["code"])))
