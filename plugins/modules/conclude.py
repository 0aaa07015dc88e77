#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: conclude
short_description: Fail the run for what it could not do
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Names the hosts and gateways that did not answer, once all other work is done.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.internal
options:
  stopped:
    description: Whether an earlier play has failed.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.serve
"""

RETURN = r"""
"""
