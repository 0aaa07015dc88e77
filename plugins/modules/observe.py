#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: observe
short_description: Gather what the planner needs to know of a host
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Reads the devices, addresses, containers, images and models in one call, and asks each running member a question.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.internal
options:
  survey:
    description: What to look at, from M(npufleet.ascend.read_inventory).
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.plan
"""

RETURN = r"""
observation:
  description: What was seen.
  returned: success
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.commands import HostError
from ..module_utils._host.observation import observe


def main() -> None:
    module = AnsibleModule(argument_spec={"survey": {"type": "dict", "required": True}}, supports_check_mode=True)
    try:
        module.exit_json(changed=False, observation=observe(module.params["survey"]))
    except (HostError, OSError) as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
