#!/usr/bin/python
# Copyright (c) The npufleet.ascend maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: observe_host
short_description: "Internal: make the first call of a run on a host"
version_added: 0.3.0
author: The npufleet.ascend maintainers (!UNKNOWN)
description: It does a part of the work of M(npufleet.ascend.call_host), and so there is less code to send.
extends_documentation_fragment: [npufleet.ascend._common, npufleet.ascend._common.internal]
options:
  request: {description: What the host is to tell. It is JSON., type: str}
  secrets: {description: The host's secrets as one opaque string., type: str}
  seal_file: {description: The file on the host with the key that those are encrypted with., type: str}
"""

EXAMPLES = r"""
- name: Use a role in place of this step
  ansible.builtin.import_role:
    name: npufleet.ascend.plan
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host import first_call
from ..module_utils._host.calls import OPTIONS, take_call


def main() -> None:
    # A request is too long for the system log.
    module = AnsibleModule(OPTIONS, supports_check_mode=True, no_log=True)
    take_call(module, lambda request, secrets, changes: first_call.answer(request, secrets))


if __name__ == "__main__":
    main()
