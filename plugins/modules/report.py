#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: report
short_description: Print lines whole
version_added: 2.0.0
author: The gitops.lifecycle authors (!UNKNOWN)
description:
  - M(ansible.builtin.debug) quotes each line, and the YAML format wraps it. This prints a table or a summary as it is.
  - With a callback that writes a document, such as JSON, the lines go to the standard error.
extends_documentation_fragment:
  - gitops.lifecycle._lifecycle.controller
options:
  lines:
    description: What to print.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Print the instances
  gitops.lifecycle.report:
    lines: "{{ audit.instances | gitops.lifecycle.table(['code', 'state', 'health']) }}"
"""

RETURN = r"""
msg:
  description: The lines.
  returned: success
  type: list
  elements: str
"""
