"""Publishes the lab's instance chart to Gitea's Helm repository or OCI registry."""

from lab.start_gitea import CHARTS


def publish(lab, org, version, *, oci=False):
    """Return the options that name the chart. The organisation is public, so Argo CD needs no credential."""
    lab.gitea.call("POST", "/orgs", {"username": org, "visibility": "public"}, allow=[422])
    folder = lab.folder / "tmp" / org
    lab.run(["helm", "package", CHARTS / "instance", "--version", version, "--destination", folder])
    archive, host = folder / f"instance-{version}.tgz", lab.gitea_url.partition("//")[2]
    if oci:
        login = ["--username", lab.gitea_user, "--password", lab.secrets["gitea_token"]]
        lab.run(["helm", "push", archive, f"oci://{host}/{org}", "--plain-http", *login])
        return {"chart_repo": f"oci://{host}/{org}/instance"}
    url = f"{lab.gitea_url}/api/packages/{org}/helm"
    lab.gitea.session.post(f"{url}/api/charts", data=archive.read_bytes()).raise_for_status()
    return {"chart_repo": url, "chart": "instance"}
