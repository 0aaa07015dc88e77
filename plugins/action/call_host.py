from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._ansible import store
from ..plugin_utils._ansible.connection import TaskConnection
from ..plugin_utils._ansible.loop import PRIVATE


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        number, carrier = int(self._task.args["call"]), task_vars["inventory_hostname"]
        call = store.calls_for(carrier)[number]
        connection = TaskConnection(self, task_vars, task_vars[PRIVATE]["secrets"].get(call.host))
        store.REPLIES.put(connection.make(call), number)
        if connection.task_result["changed"] and call.host != carrier:
            store.CHANGED.put(True, call.host)
        return connection.task_result
