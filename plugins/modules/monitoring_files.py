#!/usr/bin/python
# Copyright (c) The npufleet.ascend maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: monitoring_files
short_description: "Internal: write the files for Prometheus in one call"
version_added: 0.3.0
author: The npufleet.ascend maintainers (!UNKNOWN)
description: A directory that is there already keeps its mode, and a file keeps its owner.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.diff
  - npufleet.ascend._common.internal
options:
  directory: {description: Where to write. It is made if it is missing., type: path, required: true}
  files: {description: The text of each file by its name. The action plugin gives it., type: dict}
"""

EXAMPLES = r"""
- name: Use the role in place of this step
  ansible.builtin.import_role:
    name: npufleet.ascend.monitoring
"""

from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.changes import Changes
from ..module_utils._host.public_files import install


def main() -> None:
    options = {"directory": {"type": "path", "required": True}, "files": {"type": "dict"}}
    # The files are too long for the system log.
    module = AnsibleModule(options, supports_check_mode=True, no_log=True)
    directory, changes = Path(module.params["directory"]), Changes(module.check_mode)
    try:
        install(directory, module.params["files"], changes, module.atomic_move)
    except OSError as error:
        module.fail_json(msg=f"cannot write into {directory}: {error.strerror}", changed=bool(changes.diffs))
    module.exit_json(changed=bool(changes.diffs), diff=changes.diffs)


if __name__ == "__main__":
    main()
