"""What means the same in every module."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
attributes:
  check_mode:
    description: Writes nothing, and predicts the real run.
    support: full
  diff_mode:
    description: Shows what changes, with secrets masked.
    support: full
  action:
    description: Runs inside Ansible's worker, with live progress, on a local connection without C(async) or C(become).
    support: full
  async:
    description: Runs as an ordinary module with the C(async) keyword.
    support: full
"""

    STATE = r"""
options:
  state:
    description: Whether it exists.
    type: str
    choices: [present, absent]
    default: present
"""

    WAITING = r"""
options:
  wait:
    description: Wait until it is ready, or until it is proved gone.
    type: bool
    default: true
  stall_timeout:
    description:
      - The seconds without progress after which a wait fails. Defaults to 600 when deleting and 1800 when getting
        ready.
      - The timer restarts only when fewer objects remain, or more are healthy, than ever before.
      - When nothing blocks and only Argo CD's controller is awaited, the wait lasts at least a minute.
    type: int
  wait_timeout:
    description: A limit in seconds for the whole task. By default there is none. Reaching it never leads to force.
    type: int
"""

    GATE = r"""
options:
  if_deleting:
    description: What to do if a delete of this name has not finished. V(wait) continues once it has.
    type: str
    choices: [fail, wait]
    default: fail
"""

    FORCING = r"""
options:
  force:
    description:
      - Once a delete has stalled, give up on the controller's clean-up, and return what stays as C(leftovers).
      - It removes the finalizers of Argo CD, Flux or kapp-controller, and no others. That of a delete hook goes only
        by name, unless the cluster is dead.
    type: bool
    default: false
  remove_finalizers:
    description: Further finalizers that O(force) may remove, by their exact names.
    type: list
    elements: str
    default: []
"""

    UID = r"""
options:
  uid:
    description: Delete only the object with this uid. If it has another uid, nothing is done.
    type: str
"""

    REPLACING = r"""
options:
  uid:
    description:
      - Delete only the object with this uid. If it has another uid, nothing is done.
      - With O(state=present), the uid that is being replaced. The task fails if that one is still there.
    type: str
  preflight:
    description:
      With O(state=present), only check the input, the access and the sync windows that a create needs, even if the
      name is taken.
    type: bool
    default: false
"""

    CONTROLLER = r"""
options: {}
attributes:
  check_mode:
    description: Changes nothing, and predicts the real run.
    support: full
  diff_mode:
    description: Shows no difference.
    support: none
  action:
    description: Always runs on the machine that runs Ansible.
    support: full
"""

    LAB = r"""
options: {}
seealso:
  - plugin: gitops.lifecycle.lab
    plugin_type: lookup
"""
