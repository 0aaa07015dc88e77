#!/usr/bin/python
# Copyright (c) The npufleet.ascend maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: turn
short_description: "Internal: say which hosts run the operator's tasks now, or take in how that ended"
version_added: 0.3.0
author: The npufleet.ascend maintainers (!UNKNOWN)
description: A run of C(maintain.yml) rests between the two.
extends_documentation_fragment: [npufleet.ascend._common, npufleet.ascend._common.internal]
options:
  at: {description: Whether the turn begins or ends., type: str, required: true, choices: [begin, end]}
"""

EXAMPLES = r"""
- name: Use the playbook in place of this step
  ansible.builtin.import_playbook: npufleet.ascend.maintain
"""
