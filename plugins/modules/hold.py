#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: hold
short_description: Take or release a run's hold on the services that it changes
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - A hold is no change to the host. It ends by itself 90 s after it was last renewed.
extends_documentation_fragment:
  - npufleet.ascend._common
  - npufleet.ascend._common.hold
  - npufleet.ascend._common.dead
  - npufleet.ascend._common.internal
options:
  observed:
    description: The C(runtime) and the ids of the services' C(containers) when the plan was made.
      Without it, the hold is released.
    type: dict
"""

EXAMPLES = r"""
- name: Use the role that this step belongs to
  ansible.builtin.import_role:
    name: npufleet.ascend.serve
"""

RETURN = r"""
held_by:
  description: The hold of the run that is in the way.
  returned: when it is refused
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import _holds
from ..module_utils._commands import HostError
from ..module_utils._runtime import all_containers


def main() -> None:
    module = AnsibleModule(
        {
            "hold": {"type": "dict", "required": True},
            "observed": {"type": "dict"},
            "dead": {"type": "list", "elements": "str", "default": []},
        },
        supports_check_mode=True,
    )
    hold, observed = module.params["hold"], module.params["observed"]
    try:
        if observed is None:
            _holds.release(hold)
        elif not module.check_mode:
            _holds.take(hold, module.params["dead"])
            now = _holds.containers_of(all_containers(observed["runtime"]), hold["owner"], hold["services"])
            if now != observed["containers"]:
                raise HostError("another run changed these services while this one was preparing; run it again")
    except HostError as error:
        module.fail_json(msg=str(error), held_by=getattr(error, "other", None))
    module.exit_json(changed=False)


if __name__ == "__main__":
    main()
