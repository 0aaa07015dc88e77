#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: gateway
short_description: Carry out one step on the gateways of a host
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Starts or reloads each service's HAProxy, takes replicas out of rotation and waits for their requests, or puts
    them in. A configuration is validated before it is loaded.
  - The run's hold is taken here too.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.diff
  - npufleet.ascend._common.hold
  - npufleet.ascend._common.dead
  - npufleet.ascend._common.internal
options:
  step:
    description: The orders to C(sync), C(drain), C(admit) and C(retire), and whether to C(release) the hold afterwards.
    type: dict
    required: true
  sealed:
    description: The keys and certificates as one opaque string. The action plugin fills it in.
    type: str
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.gateway
"""

RETURN = r"""
silent:
  description: True if the host could not be reached. The action plugin fills it in.
  returned: when it is so
  type: bool
needs_image:
  description: The image that the host lacks. The action plugin brings it, and calls again.
  returned: when it is so
  type: dict
held_by:
  description: The hold of the run that is in the way.
  returned: when it is refused
  type: dict
"""

import base64
import json

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._gateway.orders import carry_out
from ..module_utils._host import locks
from ..module_utils._host.commands import HostError


def main() -> None:
    module = AnsibleModule(
        {
            "step": {"type": "dict", "required": True},
            "hold": {"type": "dict", "required": True},
            "sealed": {"type": "str", "no_log": True},
            "dead": {"type": "list", "elements": "str", "default": []},
        },
        supports_check_mode=True,
    )
    step, hold, sealed = (module.params[name] for name in ("step", "hold", "sealed"))
    secrets = json.loads(base64.b64decode(sealed)) if sealed else {}
    try:
        if not module.check_mode:
            locks.take(hold, module.params["dead"])
        with locks.kept(None if module.check_mode else hold):
            result = carry_out(hold["owner"], step, secrets, module.check_mode)
    except (HostError, OSError) as error:
        locks.release(hold)
        module.fail_json(
            msg=str(error), held_by=getattr(error, "other", None), needs_image=getattr(error, "need", None)
        )
    if step.get("release"):
        locks.release(hold)
    for note in result.pop("notes"):
        module.warn(note)
    module.exit_json(**result)


if __name__ == "__main__":
    main()
