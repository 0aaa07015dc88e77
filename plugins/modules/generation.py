#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: generation
short_description: Write the directories that members start from
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Writes each member's spec, launcher and engine files, owned by the user of its container.
  - Nothing that runs is touched.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.diff
  - npufleet.ascend._common.specs
  - npufleet.ascend._common.internal
options:
  launcher:
    description: The text of each of the launcher's files, by name.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.serve
"""

RETURN = r"""
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._commands import HostError
from ..module_utils._staging import stage


def main() -> None:
    module = AnsibleModule(
        {
            "specs": {"type": "list", "elements": "dict", "required": True},
            "launcher": {"type": "dict", "required": True},
        },
        supports_check_mode=True,
    )
    try:
        diffs = [stage(spec, module.params["launcher"], module.check_mode) for spec in module.params["specs"]]
    except (HostError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=any(diffs), diff=[diff for diff in diffs if diff])


if __name__ == "__main__":
    main()
