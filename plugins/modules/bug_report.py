#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: bug_report
short_description: Decide what a bug report asks of each host, or write the report
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Runs on the controller. Writing the file does not count as a change.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.internal
options:
  step:
    description: V(order) comes after the hosts were observed, and V(write) after they have answered the orders.
    type: str
    choices: [order, write]
    required: true
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.bug_report
"""

RETURN = r"""
orders:
  description: By host, what to collect.
  returned: when O(step=order)
  type: dict
"""
