#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: report_logs
short_description: Save the members' logs and name each first cause
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Writes one file for each member on the controller, which does not count as a change.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.internal
options:
  directory:
    description: Where on the controller to write the logs.
    type: path
    required: true
  hosts:
    description: The hosts that were asked for logs.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.serve
"""

RETURN = r"""
"""
