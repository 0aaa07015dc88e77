#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: release
short_description: Release a run's hold on the services that it changes
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - This is no change to the host.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.hold
  - npufleet.ascend._common.internal
options: {}
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.serve
"""

RETURN = r"""
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.locks import release


def main() -> None:
    module = AnsibleModule({"hold": {"type": "dict", "required": True}}, supports_check_mode=True)
    release(module.params["hold"])
    module.exit_json(changed=False)


if __name__ == "__main__":
    main()
