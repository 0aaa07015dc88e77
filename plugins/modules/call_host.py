#!/usr/bin/python
# Copyright (c) The npufleet.ascend maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: call_host
short_description: "Internal: make one call of a step on a host"
version_added: 0.1.0
author: The npufleet.ascend maintainers (!UNKNOWN)
description: A host that fails or cannot be reached does not fail the task. That is a reply like any other.
extends_documentation_fragment: [npufleet.ascend._common, npufleet.ascend._common.internal]
options:
  call: {description: The number of the call. The action plugin turns it into the other options., type: int}
  request: {description: What the host is to do. It is JSON., type: str}
  secrets: {description: The host's secrets as one opaque string., type: str}
  seal_file: {description: The file on the host with the key that those are encrypted with., type: str}
"""

EXAMPLES = r"""
- name: Use a role in place of this step
  ansible.builtin.import_role:
    name: npufleet.ascend.plan
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.calls import OPTIONS, take_call
from ..module_utils._host.requests import answer


def main() -> None:
    # A request is too long for the system log.
    take_call(AnsibleModule({"call": {"type": "int"}, **OPTIONS}, supports_check_mode=True, no_log=True), answer)


if __name__ == "__main__":
    main()
