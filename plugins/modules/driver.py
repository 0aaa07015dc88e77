#!/usr/bin/python
# Copyright (c) The npufleet.ascend maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: driver
short_description: "Internal: check for, run and verify the vendor's installers of driver and firmware"
version_added: 0.3.0
author: The npufleet.ascend maintainers (!UNKNOWN)
description: A package whose version is installed already is passed over, and its file need not be on the host.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.diff
  - npufleet.ascend._common.internal
options:
  package: {description: The driver's file. Only its name is used., type: str, required: true}
  firmware: {description: The firmware's file. Only its name is used., type: str}
  state:
    description:
      - V(possible) checks what the installers need, and V(intact) also the files on the host. Neither changes anything.
      - V(installed) runs the installers. V(running) waits until the chips run these versions.
    type: str
    required: true
    choices: [possible, intact, installed, running]
  leaving_owner: {description: The owner whose containers will be stopped before the installers run., type: str}
  ignore_findings: {description: Codes of errors to lower to warnings., type: list, elements: str}
"""

EXAMPLES = r"""
- name: Use the role in place of this step
  ansible.builtin.import_role:
    name: npufleet.ascend.driver
"""

import os

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._findings import Findings
from ..module_utils._host.commands import HostError
from ..module_utils._npu import installer


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "package": {"type": "str", "required": True},
            "firmware": {"type": "str"},
            "state": {"type": "str", "required": True, "choices": ["possible", "intact", "installed", "running"]},
            "leaving_owner": {"type": "str"},
            "ignore_findings": {"type": "list", "elements": "str"},
        },
        supports_check_mode=True,
    )
    given, outcome = module.params, installer.no_outcome()
    paths = {"driver": given["package"], "firmware": given["firmware"]}
    names = {part: os.path.basename(path) for part, path in paths.items() if path or part == "driver"}
    findings = Findings(ignored=frozenset(code.strip() for code in given["ignore_findings"] or ()))
    try:
        installer.bring_to(given["state"], names, given["leaving_owner"], findings, module.check_mode, outcome)
    except (HostError, OSError) as error:
        module.fail_json(msg=str(error), changed=outcome["changed"])
    for finding in findings if given["state"] == "possible" else ():
        module.warn(f"{finding.message} ({finding.fix})")
    module.exit_json(**outcome)


if __name__ == "__main__":
    main()
