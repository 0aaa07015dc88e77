"""Runs the job of a playbook up to its decision: the work to do, the report, and whether to go on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...module_utils._findings import Finding
from .._inventory.snapshot import Inventory
from .._planner.plan import Plan
from .._words import counted, listed
from . import assumptions, deploy, report, upkeep, waves
from .contact import Contact
from .situation import Outcome, Situation

# These leave the rest of the work to be done, and fail the run at its end.
_DEFERRED = ("host.unreachable", "replica.not_serving", "replica.wrong_answer")
# The only errors that stop a job which works from what runs.
_ABOUT_THE_RUN = ("limit.splits_replica", "only.no_match", "only.required")


class Job(NamedTuple):
    decide: Callable[[Situation], Outcome]
    needs_sound_inventory: bool
    asks_replicas: bool = False
    contacts_hosts: bool = True
    changes_hosts: bool = True


JOBS = {
    "plan": Job(assumptions.report, needs_sound_inventory=True, contacts_hosts=False, changes_hosts=False),
    "deploy": Job(deploy.decide, needs_sound_inventory=True, asks_replicas=True),
    "status": Job(upkeep.status, needs_sound_inventory=False, asks_replicas=True, changes_hosts=False),
    "restart": Job(upkeep.restart, needs_sound_inventory=True, asks_replicas=True),
    "stop": Job(upkeep.stop, needs_sound_inventory=False),
    "remove": Job(upkeep.remove, needs_sound_inventory=False),
}


@dataclass(frozen=True)
class Decision:
    plan: Plan
    report: str
    # Why the run stops now, and why it fails when the work is done.
    refusal: str | None
    failure: str | None
    work: dict[str, Any]


def decide(job_name: str, inventory: Inventory, contact: Contact) -> Decision:
    job = JOBS[job_name]
    situation = Situation(inventory, contact if job.contacts_hosts else None)
    outcome = job.decide(situation)
    errors = [error for error in situation.findings.errors() if situation.scope.concerns(error)]
    deferred = [error for error in errors if error.code in _DEFERRED]
    if job.needs_sound_inventory or not inventory.settings.understood:
        blocking = [error for error in errors if error not in deferred]
    else:
        blocking = [error for error in errors if error.code in _ABOUT_THE_RUN]
        deferred += [error for error in errors if error.code == "host.unreadable"]
    if not job.changes_hosts:
        blocking, deferred = [*blocking, *deferred], []
    if blocking:
        outcome = replace(outcome, waves=[], pulls={}, specs={})
    refusal = _summary(blocking)
    return Decision(
        plan=situation.plan,
        report=report.render(situation, outcome),
        refusal=refusal and refusal + (" Nothing was changed." if job.changes_hosts else ""),
        failure=_summary(deferred),
        work={"pulls": outcome.pulls, "specs": outcome.specs, "waves": [waves.as_data(wave) for wave in outcome.waves]},
    )


def _summary(errors: list[Finding]) -> str | None:
    if not errors:
        return None
    where = (f"{error.code} ({report.subject(error)})" if report.subject(error) else error.code for error in errors)
    return f"{counted(len(errors), 'error')}, explained above: {listed(dict.fromkeys(where), most=5)}."
