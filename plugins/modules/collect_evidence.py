#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: collect_evidence
short_description: Collect what a host's tools, driver files and our containers' logs say
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Changes nothing. A tool that is absent or fails is quoted like any other.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.internal
options:
  order:
    description: Whose containers to read, whether the host has devices, and what to inspect as a preflight would.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.bug_report
"""

RETURN = r"""
evidence:
  description: The host's own names, the text of each command and file, and the logs.
  returned: success
  type: dict
inspection:
  description: What the inspection saw, or null.
  returned: success
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.evidence import collect


def main() -> None:
    module = AnsibleModule(argument_spec={"order": {"type": "dict", "required": True}}, supports_check_mode=True)
    module.exit_json(changed=False, **collect(module.params["order"]))


if __name__ == "__main__":
    main()
