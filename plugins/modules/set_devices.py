#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: set_devices
short_description: Set the network of several devices of a host
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Does the work of M(npufleet.ascend.hccn) for several devices in one call, in an order that lets them swap addresses.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.diff
  - npufleet.ascend._common.internal
options:
  devices:
    description: By device id, its settings, from M(npufleet.ascend.decide_network).
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.network
"""

RETURN = r"""
settings:
  description: By device id, its settings after the task.
  returned: success
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.commands import HostError
from ..module_utils._npu.device_network import configure
from ..module_utils._npu.messages import SettingsResult


def main() -> None:
    module = AnsibleModule(argument_spec={"devices": {"type": "dict", "required": True}}, supports_check_mode=True)
    wanted = {int(device): settings for device, settings in module.params["devices"].items()}
    result: SettingsResult = {"changed": False, "diff": [], "warnings": [], "settings": {}}
    try:
        configure(dict(sorted(wanted.items())), module.check_mode, result)
    except (HostError, OSError) as error:
        module.fail_json(msg=str(error), changed=result["changed"])
    settings = {str(device): found for device, found in result["settings"].items()}
    module.exit_json(changed=result["changed"], diff=result["diff"], settings=settings)


if __name__ == "__main__":
    main()
