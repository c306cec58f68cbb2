"""Runs the collection's modules as the action plugin does: here, or in a process of their own that can be killed."""

import contextlib
import fcntl
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COLLECTIONS = ROOT / "playbooks" / "collections"
PLUGINS = "ansible_collections.gitops.lifecycle.plugins"
if str(COLLECTIONS) not in sys.path:
    sys.path.insert(0, str(COLLECTIONS))


def plugin(name):
    return importlib.import_module(f"{PLUGINS}.{name}")


def run(module, *, check=False, diff=False, report=lambda line: None, clock=None, **params):
    clock = clock or plugin("module_utils._base.clock").Clock()
    task = plugin("module_utils._base.task").Task(json.loads(json.dumps(params)), check, diff, report, clock=clock)
    with taking_turns(module):
        return plugin("module_utils._base.adapter").perform(plugin(f"modules.{module}").MODULE, task)


@contextlib.contextmanager
def taking_turns(module):
    """Argo CD mixes up the GPG keys of requests that overlap."""
    with contextlib.ExitStack() as stack:
        if module == "argocd_gpg_key":
            fcntl.flock(stack.enter_context(Path(os.environ["LAB_FOLDER"], "gpg.lock").open("w")), fcntl.LOCK_EX)
        yield


def ok(module, **params):
    result = run(module, **params)
    assert not result.get("failed"), f"{result['reason']}: {result['msg']}"
    return result


def fails(reason, module, **params):
    result = run(module, **params)
    assert result.get("reason") == reason, result
    return result


def converges(module, **params):
    """Check mode predicts a change, the run makes it, and after it neither finds any more to do."""
    predicted = ok(module, check=True, diff=True, **params)
    assert predicted["changed"]
    result = ok(module, **params)
    assert result["changed"]
    for check in (True, False):
        again = ok(module, check=check, diff=True, **params)
        assert not again["changed"], again
    return result


class Job(subprocess.Popen):
    program, root = __name__, ROOT

    def __init__(self, module, **params):
        command = [sys.executable, "-m", self.program, module, json.dumps(params)]
        super().__init__(command, cwd=self.root, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)

    def result(self):
        """Return None if it was killed."""
        output = self.communicate(timeout=600)[0]
        assert self.returncode in (0, -9)
        return json.loads(output) if self.returncode == 0 else None


def ansible_environment(**more):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    quiet = {"PYTHONWARNINGS": "ignore", "ANSIBLE_LOCALHOST_WARNING": "0", "ANSIBLE_INVENTORY_UNPARSED_WARNING": "0"}
    return {
        **os.environ,
        "PATH": path,
        "ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS),
        "ANSIBLE_NOCOLOR": "1",
        # Many CI images set it, and progress must be live without it.
        "PYTHONUNBUFFERED": "",
        **quiet,
        **more,
    }


def command(*words, env=None, cwd=ROOT, succeeds=True):
    """Run one of Ansible's programs, and return its output."""
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(
        list(map(str, words)), env=ansible_environment(**(env or {})), cwd=cwd, check=False, **options
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout


def playbook(name, *flags, succeeds=True, **variables):
    """Run one of the collection's playbooks as from a plain clone."""
    words = ["ansible-playbook", f"playbooks/{name}.yml", *flags, "-e", json.dumps(variables)]
    return command(*words, env={"ANSIBLE_COLLECTIONS_PATH": os.devnull}, succeeds=succeeds)


if __name__ == "__main__":
    print(json.dumps(run(sys.argv[1], **json.loads(sys.argv[2]))))
