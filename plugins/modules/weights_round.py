#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: weights_round
short_description: Decide who copies weights to whom next
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Takes in the results of a round, fetches from a hub when no host can serve, and at the end reports the findings.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.internal
options:
  first:
    description: Whether to start from the plan, rather than from the round before.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.weights
"""

RETURN = r"""
steps:
  description: By host, its next step. Empty when all is done.
  returned: success
  type: dict
"""
