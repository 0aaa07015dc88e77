#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: judge_drain
short_description: Stop a rollout whose replicas could not be drained
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Fails if a gateway that may be sending requests to them did not answer.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.internal
options: {}
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.serve
"""

RETURN = r"""
"""
