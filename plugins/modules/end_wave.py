#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: end_wave
short_description: Report the failures of a wave, and decide what goes back
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Prints the cause and the last log lines of each member of a failed replica.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.internal
options:
  wave:
    description: The path of the wave that M(npufleet.ascend.judge_wave) has judged.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.serve
"""

RETURN = r"""
next:
  description: The wave that rolls back, with the C(failures) so far.
  returned: success
  type: dict
"""
