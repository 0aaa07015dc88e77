from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
attributes:
  check_mode:
    description: Can run in check mode and say what it would change.
    support: full
"""

    DIFF = r"""
options: {}
attributes:
  diff_mode:
    description: Shows what it changes, or would change, in diff mode.
    support: full
"""

    INTERNAL = r"""
options: {}
notes:
  - This is a step of the collection's roles, not an interface. It may change in any release; use the roles.
"""
