from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase

from ..plugin_utils._jobs.gateway_results import silence


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        try:
            return dict(self._execute_module(task_vars=task_vars))
        except AnsibleConnectionFailure as error:
            return silence(error)
