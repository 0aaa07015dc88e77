from __future__ import annotations

DOCUMENTATION = r"""
name: work
short_description: Read one part of what the roles have registered
version_added: 0.1.0
author: The npufleet.ascend maintainers
description:
  - Before ansible-core 2.19, Jinja walks a whole variable to read any part of it. For a fleet's work, on each of the
    fleet's hosts, that would take minutes.
  - This is a step of the collection's roles, not an interface. It may change in any release; use the roles.
options:
  _terms:
    description: A dotted path within C(plan_result), or from a variable that starts with C(__); then further keys.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Show the images that this host is about to get
  ansible.builtin.debug:
    msg: "{{ lookup('npufleet.ascend.work', 'work.pulls', inventory_hostname) }}"
"""

RETURN = r"""
_raw:
  description: The part, or an empty list if there is none.
  type: raw
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._registered import at_path


class LookupModule(LookupBase):
    def run(self, terms: Any, variables: Any = None, **kwargs: Any) -> list[Any]:
        return [at_path(variables, *map(str, terms))]
