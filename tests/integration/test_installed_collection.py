"""The collection as users get it, and its examples as they would copy them."""

import json
import re
import subprocess
import tarfile

import pytest

from ..driver import ROOT, command, plugin, taking_turns
from ..support import keys
from .conftest import drop_applications
from .subjects import workload

MODULES = sorted(plugin("plugin_utils._modules").MODULES)


@pytest.mark.parametrize("source", ["tarball", "git"])
def test_installed_outside_the_checkout_it_creates_an_instance(lab, tenant, tmp_path, source):
    if source == "tarball":
        command("ansible-galaxy", "collection", "build", "--output-path", tmp_path)
        (origin,) = tmp_path.glob("*.tar.gz")
        with tarfile.open(origin) as archive:
            assert not [
                each.name for each in archive if each.issym() or re.search(r"^(tests|\.)|__pycache__", each.name)
            ]
    else:
        subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path / "clone"], check=True)
        origin = f"git+file://{tmp_path}/clone/.git"
    outside = {"env": {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "installed")}, "cwd": tmp_path}
    command("ansible-galaxy", "collection", "install", origin, **outside)
    variables = {"instance_code": tenant.name, "instance_chart_repo": lab.chart_repo}
    command("ansible-playbook", "gitops.lifecycle.instance_create", "-e", json.dumps(variables), **outside)
    assert tenant.is_well()


def test_the_modules_examples_run(lab, play, cluster):
    cluster.unregister()
    variables = {
        "chart_repo": lab.chart_repo,
        "read_token": "not-a-real-token",
        "admin_password": lab.secrets["argocd_password"],
    }
    variables.update(cluster_url=cluster.url, cluster_token=cluster.token, cluster_ca_file=lab.ca)
    with keys.keyring(lab) as gpg:
        variables.update(
            release_key=keys.gpg_key(gpg, "release@example.com"), host_key=keys.ssh_key(lab), company_ca_file=lab.ca
        )
    # These two would change the whole lab, so their own tests run their examples.
    shared = [each for each in MODULES if each not in ("argocd_admission_guard", "tower_ledger_migrate")]
    shared.remove(alone := "argocd_gpg_key")
    with taking_turns(alone):
        command("ansible-playbook", play(plugin(f"modules.{alone}").EXAMPLES), "-e", json.dumps(variables))
    examples = "".join(plugin(f"modules.{module}").EXAMPLES for module in shared)
    try:
        output = command("ansible-playbook", play(examples), "-e", json.dumps(variables))
        assert f"ok={examples.count('- name: ')} " in output
        assert lab.kube.get("ConfigMap", "globex-addon-backup", "tenants")
    finally:
        drop_applications(lab, ("globex", "shop-", "reports", "search", "storefront"))


def first_playbook(page, repository, folder):
    text = re.search(r"```yaml\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]
    (folder / "site.yml").write_text(re.sub(r"https://\S+\.git", repository, text))
    return folder / "site.yml"


def test_the_playbook_in_the_readme_runs(lab, tmp_path):
    lab.gitea.create_repo(f"{lab.org}/examples", {"guestbook/ui.json": json.dumps(workload("guestbook-ui"))})
    site = first_playbook("README.md", f"{lab.gitea_url}/{lab.org}/examples.git", tmp_path)
    command("ansible-playbook", site)
    assert lab.kube.get("Deployment", "guestbook-ui", "guestbook")["status"]["readyReplicas"] == 1
    assert "guestbook-ui" in command("ansible-playbook", site, "-e", "state=absent", "--check", "-v")
    command("ansible-playbook", site, "-e", "state=absent")
    assert not lab.kube.get("Deployment", "guestbook-ui", "guestbook")


def test_the_playbook_in_the_guide_to_instances_runs(lab, tmp_path):
    command("ansible-playbook", first_playbook("docs/instances.md", lab.chart_repo, tmp_path))
    assert lab.kube.get("Deployment", "odoo16", "tenants")["status"]["readyReplicas"] == 2
