"""What is different under AWX: slices, survey answers and job artifacts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

# A workflow hands artifacts to its later jobs as extra vars, so this must not look like one of our variables.
ARTIFACT = "npufleet_result"
_UNSLICED = ("", "0", "1")


def is_slice(variables: Mapping[str, Any]) -> bool:
    """AWX 24 exports no slice count, but runs the slices in a workflow job that it names after their template."""
    for prefix in ("awx", "tower"):
        workflow = variables.get(f"{prefix}_workflow_job_name")
        count = variables.get(f"{prefix}_job_slice_count")
        if count is not None:
            return str(count) not in _UNSLICED
        if workflow and workflow == variables.get(f"{prefix}_job_template_name"):
            return True
    return False


def empty_answers(extra_vars: Mapping[str, Any]) -> list[str]:
    """Those of our variables that a survey has passed on without a value."""
    ours = ((name, value) for name, value in extra_vars.items() if str(name).startswith("ascend_"))
    return [name for name, value in ours if value is None or (isinstance(value, str) and not value.strip())]


def without_empty_answers(task: Any, task_vars: Mapping[str, Any]) -> Mapping[str, Any]:
    """The task's variables, and their `hostvars`, as if the empty answers had not been given.

    An extra var hides the inventory's value even when it is empty. Actions run in a fork, so no other task is affected.
    """
    manager = task.get_variable_manager()
    empty = empty_answers(manager.extra_vars)
    if not empty:
        return task_vars
    for name in empty:
        del manager.extra_vars[name]
    host = manager._inventory.get_host(task_vars["inventory_hostname"])
    uncovered = manager.get_vars(play=task.get_play(), host=host, task=task)
    kept = {name: task_vars[name] for name in task_vars if name not in empty}
    return {**kept, **{name: uncovered[name] for name in empty if name in uncovered}}


def with_artifacts(job: str, results: dict[str, object]) -> dict[str, object]:
    """Adds `ansible_stats` to the result of a task that has findings to tell. Ansible reads it only on success."""
    if "findings" not in results:
        return results
    artifact = {"job": job, "endpoints": results["endpoints"], "findings": results.pop("findings")}
    return {**results, "ansible_stats": {"data": {ARTIFACT: artifact}, "per_host": False, "aggregate": False}}
