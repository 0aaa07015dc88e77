#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: await_members
short_description: Wait until the members on a host answer a real request
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Shows progress while they load. Returns at once when a member of one of these replicas dies on any host, and
    within seconds when another replica of the wave fails.
  - The run's hold is renewed meanwhile.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.hold
  - npufleet.ascend._common.internal
options:
  orders:
    description: The members, each with the C(verify) settings of its service.
    type: list
    elements: dict
    required: true
  seconds:
    description: How long one call on the host may watch before it reports back.
    type: float
    default: 5
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.serve
"""

RETURN = r"""
replicas:
  description: By replica, its C(state) and a C(detail).
  returned: success
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._containers.readiness import watch
from ..module_utils._host.commands import HostError
from ..module_utils._host.locks import kept


def main() -> None:
    module = AnsibleModule(
        {
            "orders": {"type": "list", "elements": "dict", "required": True},
            "hold": {"type": "dict", "required": True},
            "seconds": {"type": "float", "default": 5},
        },
        supports_check_mode=True,
    )
    try:
        with kept(module.params["hold"]):
            replicas = watch(module.params["orders"], module.params["seconds"])
    except HostError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=False, replicas=replicas)


if __name__ == "__main__":
    main()
