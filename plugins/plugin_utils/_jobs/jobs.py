"""Runs the job of a playbook up to its decision: the work to do, the report, and whether to go on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...module_utils._findings import Finding
from .._inventory.snapshot import Inventory
from .._planner.plan import Plan
from .._printing import subject
from .._reports import console, monitoring
from .._rollout import deploy, upkeep
from .._state.observations import OBSERVED, Contact
from .._state.situation import Outcome, Situation
from .._weights import needs
from .._words import counted, listed
from . import assumptions, holding
from .work import work_of

# These leave the rest of the work to be done, and fail the run at its end.
_DEFERRED = ("host.unreachable", "replica.not_serving", "replica.wrong_answer")
_HOST_IS_DARK = ("host.unreadable", "host.python")
# The only errors that stop a job which works from what runs.
_ABOUT_THE_RUN = ("limit.splits_replica", "only.no_match", "only.required", "run.held")


class Job(NamedTuple):
    decide: Callable[[Situation], Outcome]
    needs_sound_inventory: bool
    asks_replicas: bool = False
    contacts_hosts: bool = True
    # Whether tasks follow the decision, so that some errors can wait for them.
    has_work: bool = True
    holds: bool = False


JOBS = {
    "plan": Job(assumptions.report, needs_sound_inventory=True, contacts_hosts=False, has_work=False),
    "preflight": Job(deploy.preflight, needs_sound_inventory=True, asks_replicas=True, has_work=False),
    "deploy": Job(deploy.decide, holds=True, needs_sound_inventory=True, asks_replicas=True),
    "status": Job(upkeep.status, needs_sound_inventory=False, asks_replicas=True, has_work=False),
    "monitoring": Job(lambda found: Outcome(monitoring=monitoring.files(found)), needs_sound_inventory=True),
    "weights": Job(needs.stage, needs_sound_inventory=True),
    "logs": Job(upkeep.logs, needs_sound_inventory=False),
    "restart": Job(upkeep.restart, holds=True, needs_sound_inventory=True, asks_replicas=True),
    "stop": Job(upkeep.stop, holds=True, needs_sound_inventory=False),
    "remove": Job(upkeep.remove, holds=True, needs_sound_inventory=False),
}


@dataclass(frozen=True)
class Decision:
    situation: Situation
    outcome: Outcome
    report: str | None
    # Why the run stops now, and why it fails when the work is done.
    refusal: str | None
    failure: str | None
    work: dict[str, Any]

    @property
    def plan(self) -> Plan:
        return self.situation.plan


def decide(job_name: str, inventory: Inventory, contact: Contact) -> Decision:
    job = JOBS[job_name]
    situation = Situation(inventory, contact if job.contacts_hosts else None)
    if job.holds:
        holding.refuse_held_services(situation)
    outcome = job.decide(situation)
    if outcome.inspections and contact.stage == OBSERVED:
        # Nothing is said yet, so that all findings come at once.
        return Decision(
            situation, outcome, None, None, None, work_of(situation, Outcome(inspections=outcome.inspections))
        )
    blocking, deferred = _sort_errors(job, situation)
    if blocking:
        outcome = Outcome(notes=outcome.notes, assumptions=outcome.assumptions)
    refusal = _summary(blocking)
    return Decision(
        situation=situation,
        outcome=outcome,
        report=console.render(situation, outcome),
        refusal=refusal and refusal + (" Nothing was changed." if job.has_work else ""),
        failure=_summary(deferred),
        work=work_of(situation, replace(outcome, inspections={})),
    )


def _sort_errors(job: Job, situation: Situation) -> tuple[list[Finding], list[Finding]]:
    """Those that stop the run now, and those that fail it when the work is done."""
    scope, blocking, deferred = situation.scope, list[Finding](), list[Finding]()
    strict = job.needs_sound_inventory or not situation.settings.understood
    for error in situation.findings.errors():
        counts = strict or error.code in (*_ABOUT_THE_RUN, *_DEFERRED, *_HOST_IS_DARK)
        if counts and scope.concerns(error):
            waits = error.code in _DEFERRED or (error.code in _HOST_IS_DARK and not strict)
            (deferred if waits else blocking).append(error)
        elif counts and not error.service and scope.is_fleet_wide:
            deferred.append(error)
    return (blocking, deferred) if job.has_work else ([*blocking, *deferred], [])


def _summary(errors: list[Finding]) -> str | None:
    if not errors:
        return None
    where = (f"{error.code} ({subject(error)})" if subject(error) else error.code for error in errors)
    return f"{counted(len(errors), 'error')}, explained above: {listed(dict.fromkeys(where), most=5)}."
