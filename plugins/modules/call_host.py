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

import base64
import json
import signal

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.changes import Changes
from ..module_utils._host.commands import HostError
from ..module_utils._host.requests import answer

_NO_SECRETS = '{"seed": "", "pools": {}, "gateways": {}, "logins": {}}'
_OPTIONS = {
    "call": {"type": "int"},
    "request": {"type": "str"},
    "secrets": {"type": "str", "no_log": True},
    "seal_file": {"type": "str"},
}


def main() -> None:
    # Without pipelining the module has a terminal, whose loss would end it before it deletes a registry's password.
    # This is a handler and not SIG_IGN, which the programs that it starts would inherit.
    signal.signal(signal.SIGHUP, lambda *_: None)
    # A request is too long for the system log.
    module = AnsibleModule(_OPTIONS, supports_check_mode=True, no_log=True)
    changes, secrets = Changes(module.check_mode), module.params["secrets"] or ""
    try:
        if module.params["seal_file"]:
            from ..module_utils._host.sealing import unsealed  # Only here, since a host compiles it on every call.

            secrets = unsealed(secrets, module.params["seal_file"])
        request = json.loads(module.params["request"])
        result = answer(request, json.loads(base64.b64decode(secrets) or _NO_SECRETS), changes)
    except (HostError, OSError) as error:
        module.fail_json(msg=str(error), changed=bool(changes.diffs), diff=changes.diffs)
    # As one string, since Ansible would walk every value in it.
    module.exit_json(changed=bool(changes.diffs), diff=changes.diffs, result=json.dumps(result))


if __name__ == "__main__":
    main()
