#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: observe_devices
short_description: Read a host's devices and their network settings
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Reads the devices, their settings and what holds them, and the host's addresses, in one call.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.internal
options:
  discovering:
    description: Also read the super pod ids, and as in check mode, ask nothing that makes C(hccn_tool) write.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.network
"""

RETURN = r"""
observation:
  description: What was seen.
  returned: success
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.commands import HostError
from ..module_utils._npu.device_network import observe_devices


def main() -> None:
    module = AnsibleModule(argument_spec={"discovering": {"type": "bool", "default": False}}, supports_check_mode=True)
    discovering = module.params["discovering"]
    try:
        seen = observe_devices(read_only=discovering or module.check_mode, super_pod=discovering)
    except (HostError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=False, observation=seen)


if __name__ == "__main__":
    main()
