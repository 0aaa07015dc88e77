"""The job of each playbook, up to its decision: the work to do, the report, and whether to go on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ...module_utils._findings import Finding
from .._gateway import checks as gateway_checks
from .._inventory.snapshot import Inventory
from .._planner.plan import Plan
from .._reports import console, monitoring
from .._rollout import budgets, schedule
from .._rollout.change import Change
from .._state.observations import Observations
from .._state.situation import Situation
from . import assumptions, benchmark, deploy, evaluate, history, rollback, status, upkeep
from .work import Work

# These concern one host or replica. The rest of the work is done, and the run fails at its end.
_DEFERRED = (
    "host.unreachable",
    "host.unreadable",
    "host.python",
    "replica.not_serving",
    "replica.wrong_answer",
    "spare.none",
    "benchmark.failed",
    "evaluate.failed",
)
# With those, these are the only errors of a job that works from what runs.
_ABOUT_THE_RUN = (
    "limit.splits_replica",
    "only.no_match",
    "only.required",
    "run.held",
    "gateway.not_serving",
    "state.damaged",
    "benchmark.compare",
    "requests_file.invalid",
    "rollback.no_target",
    "rollback.gone",
)


_IN_THE_WAY = ("replica.in_the_way", "device.busy", "port.busy", "container.name_taken", "rollout.unavailable")


class Job(NamedTuple):
    decide: Callable[[Situation], Work]
    needs_sound_inventory: bool = True
    contacts_hosts: bool = True
    asks_replicas: bool = False
    observes_gateways: bool = False
    # Whether work follows the decision, so that some errors can wait for it.
    has_work: bool = True
    locks: bool = False
    # Whether it obeys ascend_failover and ascend_failback.
    moves: bool = False
    # The errors that stop it, besides those above, although it needs no sound inventory.
    stops_at: tuple[str, ...] = ()


JOBS = {
    "plan": Job(assumptions.report, contacts_hosts=False, has_work=False),
    "preflight": Job(deploy.preflight, asks_replicas=True, observes_gateways=True, has_work=False, moves=True),
    "deploy": Job(deploy.decide, asks_replicas=True, observes_gateways=True, locks=True, moves=True),
    "status": Job(
        status.decide,
        needs_sound_inventory=False,
        asks_replicas=True,
        observes_gateways=True,
        has_work=False,
        stops_at=("device.health",),
    ),
    "monitoring": Job(lambda situation: Work(monitoring=monitoring.files(situation))),
    "weights": Job(upkeep.weights),
    "logs": Job(upkeep.logs, needs_sound_inventory=False),
    "restart": Job(upkeep.restart, asks_replicas=True, observes_gateways=True, locks=True),
    "benchmark": Job(benchmark.decide, needs_sound_inventory=False, asks_replicas=True),
    "evaluate": Job(evaluate.decide, needs_sound_inventory=False, asks_replicas=True),
    "history": Job(history.decide, needs_sound_inventory=False, has_work=False),
    "rollback": Job(
        rollback.decide,
        needs_sound_inventory=False,
        asks_replicas=True,
        observes_gateways=True,
        locks=True,
        stops_at=_IN_THE_WAY,
    ),
    "stop": Job(upkeep.stop, needs_sound_inventory=False, observes_gateways=True, locks=True),
    "remove": Job(upkeep.remove, needs_sound_inventory=False, observes_gateways=True, locks=True),
}


@dataclass(frozen=True)
class Decision:
    situation: Situation
    work: Work
    # The changes in the order in which they are expected to begin.
    waves: list[list[Change]]
    # The errors that stop the run now, and those that fail it when the work is done.
    blocking: list[Finding]
    deferred: list[Finding]
    # By spare that was chosen and has failed a check, why. With these the decision is to be made again.
    unfit: dict[str, str] = field(default_factory=dict)

    @property
    def plan(self) -> Plan:
        return self.situation.plan

    @property
    def report(self) -> str:
        return console.render(self.situation, self.work.remarks)


def decide(job_name: str, inventory: Inventory, observations: Observations) -> Decision:
    """While the work has `inspections`, the decision is not final: make it again with their results."""
    job = JOBS[job_name]
    situation = Situation(inventory, observations if job.contacts_hosts else None, job.moves)
    gateway_checks.report_silent_hosts(situation)
    if job.locks:
        situation.refuse_locked_services()
    work = job.decide(situation)
    if work.inspections and not observations.is_inspected:
        return Decision(situation, work, [], [], [])
    work.inspections, waves = {}, schedule.waves(work.changes, work.budgets)
    budgets.warn_of_downtime(situation, waves if work.budgets else [])
    blocking, deferred = _sort_errors(job, situation)
    if blocking or not job.has_work:
        work.remarks.notes.update({} if job.has_work else {c.key: f"would {c.action}" for c in work.changes})
        chosen = {spare for spares in situation.stand_ins.newly_used.values() for spare in spares}
        unfit = {host: error.message for error in reversed(blocking) for host in chosen.intersection(error.hosts)}
        return Decision(
            situation, Work(work.remarks, history_file=work.history_file), [], [*blocking, *deferred], [], unfit
        )
    work.remarks.actions = {change.key: change.action for change in work.changes}
    for number, wave in enumerate(waves, 1):
        work.remarks.notes.update({c.key: (f"wave {number}: " if len(waves) > 1 else "") + c.action for c in wave})
    return Decision(situation, work, waves, [], deferred)


def _sort_errors(job: Job, situation: Situation) -> tuple[list[Finding], list[Finding]]:
    scope, blocking, deferred = situation.scope, list[Finding](), list[Finding]()
    is_strict = job.needs_sound_inventory or not situation.settings.understood
    for error in situation.findings.errors():
        counts = is_strict or error.code in (*_ABOUT_THE_RUN, *_DEFERRED, *job.stops_at)
        if error.code == "state.newer_format":  # What it belongs to cannot be told, so it concerns every run.
            blocking.append(error)
        elif counts and scope.concerns(error):
            (deferred if error.code in _DEFERRED else blocking).append(error)
        elif counts and not error.service and scope.is_fleet_wide:
            deferred.append(error)
    return blocking, deferred
