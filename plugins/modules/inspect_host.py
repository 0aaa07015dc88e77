#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: inspect_host
short_description: Look closely at a host on which something is about to start
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Reads the headers of the weights and the files of the images, measures free space, and tries the networks.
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
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.commands import HostError
from ..module_utils._host.inspection import inspect


def main() -> None:
    module = AnsibleModule(argument_spec={"order": {"type": "dict", "required": True}}, supports_check_mode=True)
    try:
        module.exit_json(changed=False, inspection=inspect(module.params["order"]))
    except (HostError, OSError) as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
