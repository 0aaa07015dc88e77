#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: read_inventory
short_description: Read the fleet's variables on the controller
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Takes a snapshot of the variables of the group C(ascend). The result holds secrets, so the task needs C(no_log).
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.internal
options:
  job:
    description: The playbook's job.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.plan
"""

RETURN = r"""
surveys:
  description: By host, what to ask it. Empty for a job that contacts no host.
  returned: success
  type: dict
sealed:
  description: By host, its secrets.
  returned: success
  type: dict
"""
