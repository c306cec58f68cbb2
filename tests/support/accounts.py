"""Accounts with chosen rights."""

import secrets

from lab.processes import eventually
from lab.start_argocd import NAMESPACE


def argocd_token(lab, account, *policies, **request):
    """Grant one of the spare accounts policies such as `applications, get, team/*`, and return an API key."""
    lines = "".join(f"p, {account}, {policy}, allow\n" for policy in policies)
    key = f"policy.{secrets.token_hex(4)}.csv"
    marker = f"p, {account}, certificates, get, {key}, allow\n"
    lab.kube.patch("ConfigMap", "argocd-rbac-cm", NAMESPACE, {"data": {key: lines + marker}})
    token = eventually(
        lambda: lab.argocd.call("POST", f"/account/{account}/token", request, allow=[409, 500]), "a key"
    )["token"]
    headers = {"Authorization": f"Bearer {token}"}

    def in_force():
        reply = lab.argocd.call("GET", f"/account/can-i/certificates/get/{key}", headers=headers, allow=[401])
        return reply and reply["value"] == "yes"

    eventually(in_force, "the policy")
    return token


def gitea_user(lab, name, *scopes):
    """Create a user, and return a token of theirs."""
    account = {"username": name, "email": f"{name}@lab.example", "password": secrets.token_hex(16)}
    lab.gitea.call("POST", "/admin/users", {**account, "must_change_password": False})
    request = {"name": "test", "scopes": list(scopes or ["all"])}
    reply = lab.gitea.session.post(
        f"{lab.gitea.url}/users/{name}/tokens", json=request, auth=(name, account["password"])
    )
    return reply.json()["sha1"]


def gitea_team(lab, org, user, permission, **settings):
    team = {"name": user, "permission": permission, "includes_all_repositories": True, **settings}
    created = lab.gitea.call("POST", f"/orgs/{org}/teams", {**team, "units_map": {"repo.code": permission}})
    lab.gitea.call("PUT", f"/teams/{created['id']}/members/{user}")


def kubernetes_token(lab, name, namespace, rules):
    """Make a ServiceAccount with these rules in that namespace and no other right, and return its token."""
    lab.kube.create("ServiceAccount", name, namespace)
    lab.kube.create("Role", name, namespace, rules=rules)
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name}
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": namespace}]
    lab.kube.create("RoleBinding", name, namespace, roleRef=role, subjects=subjects)
    return lab.kube.call("POST", f"{lab.kube.path('ServiceAccount', name, namespace)}/token", {})["status"]["token"]
