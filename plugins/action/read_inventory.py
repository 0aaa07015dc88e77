from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._ansible import loop
from ..plugin_utils._ansible.variables import snapshot_of


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, object]:
        return loop.begin(str.__str__(self._task.args["job"]), snapshot_of(self, task_vars), task_vars)
