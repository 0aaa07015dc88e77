#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: members
short_description: Start, stop or remove the members of replicas on a host
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Brings each member to its state, side by side. It never touches a container of another owner.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.diff
  - npufleet.ascend._common.internal
options:
  orders:
    description:
      - The C(owner), C(replica), C(generation), C(runtime) and C(state) of each member.
      - V(started) is the default state. V(stopped) keeps the container, V(discarded) keeps only its generation
        directories, and V(absent) keeps nothing.
      - V(drained) takes it out of its routers, and waits up to C(timeout) for its requests. V(adapted) loads and
        unloads LoRA adapters until it has those in C(adapters).
      - V(verified) records that it answered. V(logged) collects its logs, and V(failed) also stops it.
    type: list
    elements: dict
    required: true
  hold:
    description: The run's hold, which is renewed meanwhile. Collecting logs needs none.
    type: dict
  release:
    description: Whether the run ends with this step, so that the hold can go without a call of its own.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.serve
"""

RETURN = r"""
problems:
  description: By replica, why its order failed.
  returned: always
  type: dict
released:
  description: The id of the hold.
  returned: when it was released
  type: str
logs:
  description: By replica, the logs that were collected.
  returned: always
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._containers.orders import carry_out
from ..module_utils._host.commands import HostError
from ..module_utils._host.locks import alone, kept, release


def main() -> None:
    module = AnsibleModule(
        {
            "orders": {"type": "list", "elements": "dict", "required": True},
            "hold": {"type": "dict"},
            "release": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    try:
        with kept(None if module.check_mode else module.params["hold"]), alone():
            result = carry_out(module.params["orders"], module.check_mode)
    except HostError as error:
        module.fail_json(msg=str(error))
    if result["problems"]:
        module.fail_json(msg="; ".join(f"{name}: {why}" for name, why in result["problems"].items()), **result)
    if module.params["release"]:
        release(module.params["hold"])
        result["released"] = module.params["hold"]["id"]
    module.exit_json(**result)


if __name__ == "__main__":
    main()
