#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: inspect_gateways
short_description: Look at a host on which gateways are to run
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Reads the listening ports, and whether each gateway's image is there and its container's name is free.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.internal
options:
  order:
    description: What to look at, from M(npufleet.ascend.decide).
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.plan
"""

RETURN = r"""
inspection:
  description: What was seen.
  returned: success
  type: dict
silent:
  description: True if the host could not be reached. The action plugin fills it in.
  returned: when it is so
  type: bool
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._gateway.orders import inspect
from ..module_utils._host.commands import HostError


def main() -> None:
    module = AnsibleModule(argument_spec={"order": {"type": "dict", "required": True}}, supports_check_mode=True)
    try:
        module.exit_json(changed=False, inspection=inspect(module.params["order"]))
    except (HostError, OSError) as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
