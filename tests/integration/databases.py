"""A chart with a held password, and a database that its values can take out."""

import json

from lab.processes import eventually

from .monorepo import CHART, PRUNING
from .situations import claim_uid, publish_chart, secret_data, tree_of, unless


def holdings(app):
    password = app.object("Secret")
    return claim_uid(app.kube, f"data-{app.name}-0"), password and secret_data(password)


def deploying(app, database, write, options=()):
    """Give a function that deploys a held password, with or without that workload, and gives the data."""
    templates = [CHART["templates/secret.yaml"], unless("noWorkload", json.dumps(database))]
    source = {"repoURL": publish_chart(app, templates), "path": "."}
    held = {"ignoreDifferences": [{"kind": "Secret", "jsonPointers": ["/data"]}]}
    policy = {**PRUNING, "syncOptions": ["RespectIgnoreDifferences=true", *options]}

    def deploy(**values):
        write(app.spec(source={**source, "helm": {"valuesObject": values}}, syncPolicy=policy, **held))
        eventually(lambda: app.is_well() and bool(app.object(database["kind"])) != values["noWorkload"], "its sync")
        if database["kind"] == "StatefulSet" and database["spec"].get("replicas") != 0 and not values["noWorkload"]:
            eventually(lambda: app.refresh() and str(holdings(app)[0]) in tree_of(app), "Argo CD to list its claim")
        return holdings(app)

    return deploy
