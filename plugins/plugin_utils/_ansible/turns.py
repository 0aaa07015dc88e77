"""Lets a playbook run its own tasks in the middle of a run, on the hosts whose turn it is."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._inventory.snapshot import Snapshot, read_inventory
from .._jobs.maintenance.run import Turn, TurnResult
from . import store
from .loop import PRIVATE

# The fact in which a host of the role maintain says how its turn ended.
_OUTCOME = "__maintain_outcome"
_LONGEST_PROBLEM = 1000


def begin(task_vars: Mapping[str, Any]) -> dict[str, object]:
    """What the role needs to know of the turn."""
    stage = store.RUN.need().stage()
    if not isinstance(stage, Turn):
        return {"kind": "", "hosts": [], "needs_no_other_host": True}
    snapshot = Snapshot.from_text(task_vars[PRIVATE]["snapshot"])
    settings = read_inventory(snapshot, engines=()).settings
    return {
        "kind": stage.kind,
        "hosts": list(stage.hosts),
        # A task with run_once runs on the first host of the play.
        "needs_no_other_host": set(stage.hosts) <= {task_vars["inventory_hostname"]},
        # Tells this turn's outcome from that of a host's earlier turn.
        "id": _id_of(stage),
        # As many as have been taken, so that the playbook's recursion stays shallow.
        "turns_ahead": max(1, min(len(stage.run.done), len(stage.run.waiting)) // 2),
        "installs_driver": stage.run.installs_driver,
        "owner": settings.owner,
        "tasks": snapshot.tasks_file["path"] if snapshot.tasks_file else "",
        "reboot_timeout": settings.reboot_timeout,
    }


def end(task_vars: Mapping[str, Any]) -> dict[str, object]:
    run = store.RUN.need()
    stage = run.stage()
    if isinstance(stage, Turn):
        turn, hostvars = _id_of(stage), task_vars["hostvars"]
        facts = {host: hostvars[host].get(_OUTCOME) for host in stage.hosts}
        run.move_to(stage.after({host: _outcome(own) for host, own in facts.items() if own and own["id"] == turn}))
        store.RUN.put(run)
    return {}


def _id_of(turn: Turn) -> str:
    return f"{store.LOCK.need()['id']} {turn.kind} {store.RUN.need().tasks_taken}"


def _outcome(fact: Mapping[str, Any]) -> TurnResult:
    """Before ansible-core 2.19, a boolean from a template may arrive as text."""
    problem, driver = (str.__str__(str(fact.get(key, ""))) for key in ("problem", "driver"))
    is_current, has_rebooted = (str(fact.get(key)).lower() == "true" for key in ("is_current", "has_rebooted"))
    return TurnResult(" ".join(problem.split())[:_LONGEST_PROBLEM], driver, is_current, has_rebooted)
