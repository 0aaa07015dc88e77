#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: decide_network
short_description: Check the NPU network of the inventory, and decide what to set
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Prints the changes and the findings. After a mistake in the inventory there are no changes.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.internal
options: {}
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.network
"""

RETURN = r"""
changes:
  description: By host and device, the settings of each device that differs and is idle.
  returned: success
  type: dict
failure:
  description: Why the run must fail once the rest is done, or nothing.
  returned: success
  type: str
"""
