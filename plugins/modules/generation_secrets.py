#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: generation_secrets
short_description: Write the secrets that members start with
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Writes the values of C(secret_env), and the token by which members know each other, for the container's user only.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.specs
  - npufleet.ascend._common.internal
options:
  sealed:
    description: The secrets as one opaque string, from M(npufleet.ascend.read_inventory).
    type: str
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

from ..module_utils._staging import store_secrets


def main() -> None:
    module = AnsibleModule(
        {
            "specs": {"type": "list", "elements": "dict", "required": True},
            "sealed": {"type": "str", "required": True, "no_log": True},
        },
        supports_check_mode=True,
    )
    changed = [store_secrets(spec, module.params["sealed"], module.check_mode) for spec in module.params["specs"]]
    module.exit_json(changed=any(changed))


if __name__ == "__main__":
    main()
