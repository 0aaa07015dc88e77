from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ..plugin_utils._ansible import ending, store
from ..plugin_utils._ansible.connection import reason_of_failure, silence_of_error
from ..plugin_utils._reports.monitoring import why_not_written
from ..plugin_utils._state.calls import NoAnswer

_SHIPPED = Path(__file__).parents[2] / "roles/monitoring/files"


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> Any:
        # The texts go past Ansible's templating, since alerts have braces of their own.
        files = {path.name: path.read_text(encoding="utf-8") for path in sorted(_SHIPPED.glob("ascend-*"))}
        planned = store.MONITORING.need()
        files[planned["targets_name"]] = planned["targets"]
        arguments = {**self._task.args, "files": files}
        try:
            result = self._execute_module("npufleet.ascend.monitoring_files", arguments, task_vars=task_vars)
        except AnsibleError as error:
            self._report(silence_of_error(error), task_vars)
            return {"changed": False}
        finally:
            with contextlib.suppress(AnsibleError):
                self._remove_tmp_path(self._connection._shell.tmpdir)
        if result.get("failed"):
            self._report(NoAnswer(reason_of_failure(result)), task_vars)
            return {"changed": bool(result.get("changed"))}
        return result

    def _report(self, silence: NoAnswer, task_vars: Any) -> None:
        host = str.__str__(self._task.delegate_to)
        ending.add_findings(why_not_written(host, silence), [host] if silence.unreachable else [], task_vars)
