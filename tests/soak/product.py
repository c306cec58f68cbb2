"""The code that the soak drives: the working tree's, or a commit's."""

import contextlib
import dataclasses
import json
import subprocess
import sys
import tempfile

from ..driver import ROOT, Job

MODULES = ("tower_instance", "argocd_application")
LIST_OPTIONS = f"""
import json
from tests.driver import plugin
print(json.dumps({{name: list(plugin("modules." + name).MODULE.options) for name in {MODULES}}}))
"""


@dataclasses.dataclass
class Product:
    job: type = Job
    # Each module's options, if some may be missing.
    options: dict | None = None

    def accepted(self, module, params):
        return {name: value for name, value in params.items() if not self.options or name in self.options[module]}


@contextlib.contextmanager
def of_commit(revision):
    """The commit's own driver runs its modules, since it knows their layout."""
    with tempfile.TemporaryDirectory(prefix="soak-") as folder:
        archive = subprocess.check_output(["git", "archive", revision], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)

        class CommitsJob(Job):
            root = folder

        yield Product(CommitsJob, json.loads(subprocess.check_output([sys.executable, "-c", LIST_OPTIONS], cwd=folder)))
