from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._ansible import store

_SHIPPED = Path(__file__).parents[2] / "roles/monitoring/files"


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> Any:
        # The texts go past Ansible's templating, since alerts have braces of their own.
        files = {path.name: path.read_text(encoding="utf-8") for path in sorted(_SHIPPED.glob("ascend-*"))}
        planned = store.MONITORING.need()
        files[planned["targets_name"]] = planned["targets"]
        arguments = {**self._task.args, "files": files}
        try:
            return self._execute_module("npufleet.ascend.monitoring_files", arguments, task_vars=task_vars)
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
