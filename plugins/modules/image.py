#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: image
short_description: Pull or load the images that a plan needs
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - A pull that fails is returned rather than raised, so that the planner can report it with all other findings.
  - Check mode contacts no registry, so it cannot tell whether an image that is present would change.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.diff
  - npufleet.ascend._common.internal
options:
  images:
    description:
      - The C(name) of each image, its C(runtime), the C(searches) to make in its files, the C(archive) on the
        controller that holds it if there is one, and whether it C(may_pull).
    type: list
    elements: dict
    required: true
  copy:
    description: Where the action plugin copies the archive to. Until it is there, only the room is checked.
    type: str
  login:
    description: The registry's login as one opaque string. The action plugin sets it.
    type: str
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.image
"""

RETURN = r"""
ids:
  description: The id of each image that the host now has.
  returned: success
  type: dict
images:
  description: What each of them was built for.
  returned: success
  type: dict
failures:
  description: By image, why it could not be pulled.
  returned: success
  type: dict
"""

from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._containers.pulling import deliver, make_room
from ..module_utils._host.commands import HostError


def main() -> None:
    module = AnsibleModule(
        {
            "images": {"type": "list", "elements": "dict", "required": True},
            "copy": {"type": "str"},
            "login": {"type": "str", "no_log": True},
        },
        supports_check_mode=True,
    )
    ids, described, failures, diff, copy = {}, {}, {}, [], module.params["copy"]
    for order in module.params["images"]:
        try:
            if copy and not Path(copy).exists():
                make_room(order, Path(copy))
            else:
                result = deliver(order, copy, module.params["login"], module.check_mode)
                ids[order["name"]], described[order["name"]] = result["id"], result["image"]
                diff += result["diff"]
        except (HostError, OSError) as error:
            failures[order["name"]] = str(error)
    module.exit_json(changed=bool(diff), diff=diff, ids=ids, images=described, failures=failures)


if __name__ == "__main__":
    main()
