from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..plugin_utils._jobs.waiting import Waiting
from ..plugin_utils._plain import to_plain
from ..plugin_utils._printing import printable
from ..plugin_utils._state.runs import has_ended


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        arguments, host = to_plain(self._task.args), task_vars["inventory_hostname"]
        waiting, began = Waiting(arguments["orders"]), time.monotonic()
        # Each host has a process of its own; this file is how one tells the others that the wave has failed.
        given_up = Path(constants.DEFAULT_LOCAL_TMP, f"ascend-wave-failed-{self._task._uuid}")
        while True:
            result = self._execute_module(module_args=dict(arguments, orders=waiting.pending), task_vars=task_vars)
            if "replicas" not in result:
                given_up.touch()
                return dict(result)
            for line in waiting.update(to_plain(result["replicas"]), time.monotonic() - began):
                Display().display(printable(f"[{host}] {line}"))
            if waiting.has_failure:
                given_up.touch()
            # A worker whose controller was killed would go on renewing the run's hold.
            if not waiting.pending or given_up.exists() or has_ended(arguments["hold"]):
                return {"changed": False, "replicas": waiting.results}
