#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: decide
short_description: Plan the fleet, report, and decide the work
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Prints the table and the findings, writes C(ascend_plan_file), and fails if an error forbids going on.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.internal
options:
  stage:
    description: The last of the steps whose results are to be taken in.
    type: str
    choices: [observed, inspected, pulled]
    required: true
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.plan
"""

RETURN = r"""
work:
  description: The images to pull, the specs to write, and the waves.
  returned: success
  type: dict
endpoints:
  description: By service, the URLs for clients.
  returned: success
  type: dict
"""
