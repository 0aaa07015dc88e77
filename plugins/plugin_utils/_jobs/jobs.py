"""The job of each playbook, up to its decision: the work to do, the report, and whether to go on."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...module_utils._findings import Finding
from .._gateway import checks as gateway_checks
from .._inventory.snapshot import Inventory
from .._planner.plan import Plan
from .._reports import console, monitoring
from .._state.calls import Call
from .._state.observations import Observations, subjects_of
from .._state.questions import observation_calls
from .._state.situation import Goal, Intent, Situation
from . import assumptions, benchmark, changing, evaluate, history, status, upkeep
from .work import Work

# These concern one host or replica. The rest of the work is done, and the run fails at its end.
_DEFERRED = (
    "host.unreachable",
    "host.unreadable",
    "host.python",
    "replica.not_serving",
    "replica.wrong_answer",
    "spare.none",
    "rollout.downtime",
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
    "gateway.differs",
    "gateway.address",
    "state.damaged",
    "benchmark.compare",
    "requests_file.invalid",
)

# So many times a host that fails its checks is passed over. A fault that all hosts have would else be tried on each.
_MOST_UNFIT_ROUNDS = 3


class Job(NamedTuple):
    decide: Callable[[Situation], Work]
    needs_sound_inventory: bool = True
    contacts_hosts: bool = True
    asks_replicas: bool = False
    observes_gateways: bool = False
    # Whether work follows the decision, so that some errors can wait for it.
    has_work: bool = True
    locks: bool = False
    goal: Goal = Goal.LOOK
    # The errors that stop it, besides those above, although it needs no sound inventory.
    stops_at: tuple[str, ...] = ()


JOBS = {
    "plan": Job(assumptions.report, contacts_hosts=False, has_work=False),
    "preflight": Job(changing.preflight, asks_replicas=True, observes_gateways=True, has_work=False, goal=Goal.DEPLOY),
    "deploy": Job(changing.deploy, asks_replicas=True, observes_gateways=True, locks=True, goal=Goal.DEPLOY),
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
    "restart": Job(changing.restart_or_stop, asks_replicas=True, observes_gateways=True, locks=True, goal=Goal.RESTART),
    "benchmark": Job(benchmark.decide, needs_sound_inventory=False, asks_replicas=True),
    "evaluate": Job(evaluate.decide, needs_sound_inventory=False, asks_replicas=True),
    "history": Job(history.decide, needs_sound_inventory=False, has_work=False),
    "rollback": Job(changing.rollback, asks_replicas=True, observes_gateways=True, locks=True, goal=Goal.DEPLOY),
    "stop": Job(
        changing.restart_or_stop, needs_sound_inventory=False, observes_gateways=True, locks=True, goal=Goal.STOP
    ),
    "remove": Job(changing.remove, needs_sound_inventory=False, observes_gateways=True, locks=True, goal=Goal.REMOVE),
}


@dataclass(frozen=True)
class Decision:
    situation: Situation
    work: Work
    # The errors that stop the run now, and those that fail it when the work is done.
    blocking: Sequence[Finding] = ()
    deferred: Sequence[Finding] = ()
    # With either of these the decision is not final: what the hosts have yet to tell, and by service and host, why a
    # host that was chosen has failed a check.
    questions: Sequence[Call] = ()
    unfit: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @property
    def plan(self) -> Plan:
        return self.situation.plan

    @property
    def report(self) -> str:
        return console.render(self.situation, self.work.remarks)


def decide(job_name: str, inventory: Inventory, observations: Observations) -> Decision:
    job = JOBS[job_name]
    intent: Intent | None = Intent(job.goal, rolls_back=job_name == "rollback")
    while intent:
        fresh = replace(inventory, findings=inventory.findings.copy())
        situation = Situation(fresh, observations if job.contacts_hosts else None, intent)
        if questions := _questions_about_pins(job, situation):
            return Decision(situation, Work(), questions=questions)
        gateway_checks.report_silent_hosts(situation)
        if job.locks:
            situation.refuse_locked_services()
        work = job.decide(situation)
        intent = work.again_with
    if not observations.inspected.issuperset(work.inspected):
        return Decision(situation, work, questions=_inspections(situation, work))
    blocking, deferred = _sort_errors(job, situation)
    changes, work.remarks.shows_free = work.agenda.changes, not job.has_work
    work.remarks.starting = {change.service for change in changes if change.starts}
    if blocking or not job.has_work:
        work.remarks.notes.update({} if job.has_work else {own.key: f"would {own.in_words()}" for own in changes})
        nothing = Work(work.remarks, history_file=work.history_file)
        return Decision(situation, nothing, [*blocking, *deferred], unfit=_unfit_hosts(situation, blocking))
    work.remarks.actions = {change.key: change.in_words() for change in changes}
    for number, wave in enumerate(work.waves, 1):
        start = f"wave {number}: " if len(work.waves) > 1 else ""
        work.remarks.notes.update({change.key: start + change.in_words() for change in wave})
    return Decision(situation, work, deferred=deferred)


def _questions_about_pins(job: Job, situation: Situation) -> list[Call]:
    """The hosts were asked about the inventory's images and weights. A pinned version may have others."""
    seen = situation.observations
    calls = observation_calls(situation.plan.inventory, seen.hosts, job.asks_replicas) if situation.pins else ()
    questions = (call for call in calls if "observe" in call.request)
    return [call for call in questions if not subjects_of(call.request["observe"]) <= seen.asked[call.host]]


def _inspections(situation: Situation, work: Work) -> list[Call]:
    """A host that was observed in haste is now observed in full."""
    partial = [host for host in work.inspections if situation.observations.hosts[host]["is_partial"]]
    calls = observation_calls(situation.plan.inventory, partial, ask=True)
    in_full = {call.host: call.request for call in calls if "observe" in call.request}
    return [
        Call(host, {**in_full.get(host, {}), "inspect": order}, "inspect") for host, order in work.inspections.items()
    ]


def _unfit_hosts(situation: Situation, errors: Sequence[Finding]) -> dict[str, dict[str, str]]:
    """Of the hosts that this run has chosen by itself, those with an error that another host might not have."""
    unfit: dict[str, dict[str, str]] = {}
    known = situation.observations.unfit
    chosen = (situation.planned[key] for key in situation.plan.chosen if key in situation.planned)
    # The other replicas were inspected with the address of their router or master, so those stay.
    for replica in (replica for replica in chosen if replica.service.has_devices):
        name = replica.service.name
        has_other_hosts = len(replica.service.hosts.names) + len(replica.service.spares) > len(replica.hosts)
        for error in errors if has_other_hosts and situation.observations.unfit_rounds < _MOST_UNFIT_ROUNDS else ():
            for host in set(error.hosts).intersection(replica.hosts) if error.service in (name, None) else ():
                if host not in known.get(name, ()):
                    unfit.setdefault(name, {}).setdefault(host, error.message)
    return unfit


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
