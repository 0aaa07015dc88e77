"""Writes the files for Prometheus on the host that a task is delegated to."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from .._reports.monitoring import why_not_written
from .._state.calls import NoAnswer
from . import ending, store
from .connection import reason_of_failure, silence_of_error

_SHIPPED = Path(__file__).parents[3] / "roles/monitoring/files"


def write(action: ActionBase, task_vars: dict[str, Any]) -> dict[str, Any]:
    """Returns the task's result. A failure becomes a finding, which the end of the run shows."""
    arguments = {**action._task.args, "files": _texts()}
    try:
        result = action._execute_module("npufleet.ascend.monitoring_files", arguments, task_vars=task_vars)
    except AnsibleError as error:
        _report(action, silence_of_error(error), task_vars)
        return {"changed": False}
    finally:
        with contextlib.suppress(AnsibleError):
            action._remove_tmp_path(action._connection._shell.tmpdir)
    if result.get("failed"):
        _report(action, NoAnswer(reason_of_failure(result)), task_vars)
        return {"changed": bool(result.get("changed"))}
    return dict(result)


def _texts() -> dict[str, str]:
    """The texts go past Ansible's templating, since alerts have braces of their own."""
    shipped = {path.name: path.read_text(encoding="utf-8") for path in sorted(_SHIPPED.glob("ascend-*"))}
    planned = store.MONITORING.need()
    return {**shipped, planned["targets_name"]: planned["targets"]}


def _report(action: ActionBase, silence: NoAnswer, task_vars: dict[str, Any]) -> None:
    host = str.__str__(action._task.delegate_to)
    ending.add_findings(why_not_written(host, silence), [host] if silence.unreachable else [], task_vars)
