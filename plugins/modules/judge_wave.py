#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: judge_wave
short_description: Tell which replicas of a wave answered
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Reads what every member reported, and returns the orders that record it on the hosts.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.internal
options:
  wave:
    description: The path of the wave, as P(npufleet.ascend.work#lookup) takes it.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.serve
"""

RETURN = r"""
settle:
  description: By host, its orders.
  returned: success
  type: dict
"""
