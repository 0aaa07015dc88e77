#!/usr/bin/python
from __future__ import annotations

DOCUMENTATION = r"""
module: image
short_description: Pull the images that a plan needs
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
    description: The C(name) of each image, the C(runtime) to pull it with, and the C(searches) to make in its files.
    type: list
    elements: dict
    required: true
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

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._commands import HostError
from ..module_utils._images import describe
from ..module_utils._runtime import Runtime


def main() -> None:
    module = AnsibleModule({"images": {"type": "list", "elements": "dict", "required": True}}, supports_check_mode=True)
    ids, described, failures, diff = {}, {}, {}, []
    for image in module.params["images"]:
        name, runtime = image["name"], Runtime(image["runtime"])
        before = runtime.image_id(name)
        try:
            if not module.check_mode:
                runtime.pull(name)
        except HostError as error:
            failures[name] = str(error)
            continue
        ids[name], described[name] = runtime.image_id(name), describe(image)
        if ids[name] != before or before is None:
            diff.append({"before": f"{name}: {before or 'absent'}\n", "after": f"{name}: {ids[name] or 'pulled'}\n"})
    module.exit_json(changed=bool(diff), diff=diff, ids=ids, images=described, failures=failures)


if __name__ == "__main__":
    main()
