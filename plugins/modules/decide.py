#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: decide
short_description: Plan the fleet, report, and decide the work
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Prints the table and the findings, and writes C(ascend_plan_file) and C(ascend_report_file).
  - Fails if an error forbids going on.
  - Sets the custom statistic C(npufleet_result), which AWX keeps as the artifact of the job.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.internal
options:
  stage:
    description: The last of the steps whose results are to be taken in.
    type: str
    choices: [observed, inspected, pulled]
    required: true
  defer_refusal:
    description: Return RV(refusal) for the next task to fail with. Ansible drops the statistics of a task that fails.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.plan
"""

RETURN = r"""
refusal:
  description: Why the run must stop, or empty. When it is not empty, there is no RV(work) and no RV(endpoints).
  returned: success
  type: str
work:
  description: The images to pull, the specs to write, and the waves.
  returned: success
  type: dict
endpoints:
  description: By service, the URLs for clients.
  returned: success
  type: dict
"""
