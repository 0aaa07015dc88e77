#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: weights_step
short_description: Take a host's step in a round of copying weights
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - What goes wrong is returned rather than raised, so that another sender can be tried.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.internal
options:
  part:
    description: Which of a round's three tasks this is.
    type: str
    choices: [listen, remote, own]
    required: true
  order:
    description: The step, as JSON. The action plugin supplies it.
    type: str
  ticket:
    description: What the sender shows to the receiver. The action plugin supplies it.
    type: str
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.weights
"""

RETURN = r"""
outcome:
  description: What was found or done, or the C(problem).
  returned: success
  type: dict
"""

import json

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._weights.copy_steps import take_step


def main() -> None:
    arguments = {"order": {"type": "str"}, "ticket": {"type": "str", "no_log": True}}
    module = AnsibleModule(arguments, supports_check_mode=True)
    outcome = take_step(json.loads(module.params["order"]), module.params["ticket"], module.check_mode)
    module.exit_json(changed=bool(outcome.get("changed")), outcome=outcome)


if __name__ == "__main__":
    main()
