#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: generation
short_description: Take the run's hold, and write the directories that members start from
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - A hold is no change to the host. It ends by itself 90 s after it was last renewed.
  - Writes each member's spec, launcher, engine files and secrets, owned by the user of its container.
  - Nothing that runs is touched.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.diff
  - npufleet.ascend._common.hold
  - npufleet.ascend._common.dead
  - npufleet.ascend._common.internal
options:
  observed:
    description: The C(runtime) and the ids of the services' C(containers) when the plan was made.
    type: dict
    required: true
  specs:
    description: The members, from M(npufleet.ascend.decide).
    type: list
    elements: dict
    default: []
  launcher:
    description: The text of each of the launcher's files, by name.
    type: dict
  sealed:
    description: The secrets as one opaque string. The action plugin fills it in.
    type: str
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.serve
"""

RETURN = r"""
held_by:
  description: The hold of the run that is in the way.
  returned: when it is refused
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._containers.staging import hold_and_stage
from ..module_utils._host.commands import HostError


def main() -> None:
    module = AnsibleModule(
        {
            "hold": {"type": "dict", "required": True},
            "dead": {"type": "list", "elements": "str", "default": []},
            "observed": {"type": "dict", "required": True},
            "specs": {"type": "list", "elements": "dict", "default": []},
            "launcher": {"type": "dict"},
            "sealed": {"type": "str", "no_log": True},
        },
        supports_check_mode=True,
    )
    try:
        result = hold_and_stage(module.params, module.check_mode)
    except (HostError, OSError) as error:
        module.fail_json(msg=str(error), held_by=getattr(error, "other", None))
    module.exit_json(**result)


if __name__ == "__main__":
    main()
