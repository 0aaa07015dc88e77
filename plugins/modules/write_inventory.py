#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: write_inventory
short_description: Write the inventory of the hosts that were observed
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Writes C(ascend_inventory_file) on the controller. A different file is replaced only with C(ascend_overwrite).
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.diff
  - npufleet.ascend._common.internal
options: {}
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.discover
"""

RETURN = r"""
failure:
  description: Why the run must fail once the rest is done, or nothing.
  returned: success
  type: str
"""
