"""Takes one batch of hosts through its round: empty, the tasks, check, restore."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ....module_utils._findings import Findings
from ....module_utils._host.maintenance import MaintenanceOrder
from ..._inventory.snapshot import Inventory
from ..._planner.layout import ReplicaKey
from ..._state.calls import Call
from ..._state.observations import Observations
from ..._state.questions import services_by_host
from ..._words import listed
from .. import health
from ..stage import Answers, End, Stage, StageContext
from .batches import Batch
from .run import GO_ON, Maintenance, Turn, TurnResult, end_of, note_call, order_call, reports_of
from .survey import (
    FleetSurvey,
    broken_hosts,
    known_replicas,
    newly_placed,
    uses_spares,
    with_empty_hosts,
    with_optional_services,
)

if TYPE_CHECKING:
    from ....module_utils._host.maintenance import Progress

# How long a host may take, after its tasks, until its runtime, devices and links are back.
_SETTLE_SECONDS = 180


@dataclass
class Round:
    """The hosts of one batch, from emptying to restoring."""

    run: Maintenance
    batch: Batch
    services: Collection[str]
    # All NPU hosts, also those outside --limit.
    fleet: Sequence[str]
    # The hosts of earlier runs that failed. They stay empty.
    broken: Sequence[str]
    # The hosts that did not answer before, which is no news.
    silent: Collection[str]
    # The replicas that there were before.
    replicas: Collection[ReplicaKey]
    fails_back: bool
    # The hosts whose tasks are still to run, and those that have passed their check.
    untouched: list[str]
    checked: list[str]


def begin_round(run: Maintenance, batch: Batch, survey: FleetSurvey, context: StageContext) -> Stage:
    services = survey.services_of(batch.hosts)
    checked = [host for host in batch.hosts if survey.progress_of(host, run.work) == "checked"]
    one = Round(
        run,
        batch,
        services,
        fleet=list(survey.inventory.snapshot.hosts),
        broken=[host for host in broken_hosts(survey) if host not in batch.hosts],
        silent=list(survey.silent),
        replicas=known_replicas(survey.situation),
        fails_back=not uses_spares(survey.situation, services),
        untouched=[host for host in batch.hosts if host not in checked],
        checked=checked,
    )
    return Noting(one, [note_call(run, context, host, "begun", services) for host in one.untouched])


@dataclass
class Noting(Stage):
    round: Round
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        reports_of(self.round.run, answers)
        if self.round.run.findings.errors():
            return end_of(self.round.run, context)
        if not self.round.untouched:
            return _restore(self.round, context)
        return Emptying(self.round, [*self.round.untouched, *self.round.broken]).begin(context)


@dataclass
class Deploying(Stage):
    """A deploy of the round's services, with some hosts wanted empty."""

    round: Round
    empty: Sequence[str]
    fails_back: bool = False
    deploy: Stage = field(default_factory=Stage)

    def begin(self, context: StageContext) -> Stage:
        if not self.round.services:
            return self._after(context, has_failed=False)
        inner = self._inner(context)
        return self._at(self.round.run.deploy(inner.read_inventory(), inner.hosts), context)

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        return self._at(self.deploy.advance(answers, self._inner(context)), context)

    def steps_ahead(self) -> int:
        return self.deploy.steps_ahead()

    def _inner(self, context: StageContext) -> StageContext:
        def wanted() -> Inventory:
            return with_empty_hosts(context.read_inventory(), self.empty, self.round.services, self.fails_back)

        return replace(context, read_inventory=wanted, hosts=self.round.fleet)

    def _at(self, stage: Stage, context: StageContext) -> Stage:
        if not isinstance(stage, End):
            self.deploy, self.calls, self.more_hosts = stage, stage.calls, stage.more_hosts
            return self
        run, silent = self.round.run, set(self.round.silent)
        if stage.summary:
            context.say(f"\n{stage.summary}\n")
        errors = [error for error in stage.errors if error.service or not error.hosts or set(error.hosts) - silent]
        run.add(errors)
        run.unreachable.update(set(stage.unreachable) - silent)
        if stage.problem:
            run.findings.refuse("maintain.failed", stage.problem, GO_ON)
        return self._after(context, has_failed=bool(errors or stage.problem))

    def _after(self, context: StageContext, has_failed: bool) -> Stage:
        raise NotImplementedError


class Emptying(Deploying):
    def advance(self, answers: Answers, context: StageContext) -> Stage:
        planning: Observations | None = getattr(self.deploy, "observations", None)
        following = super().advance(answers, context)
        moving = self.round.batch.moving
        # The deploy's checks may have ruled out the place that a last replica was to move to. Nothing is drained yet.
        if following is self and moving and planning and not hasattr(self.deploy, "observations"):
            placed = newly_placed(self._inner(context).read_inventory(), planning, self.round.replicas)
            if any(placed.get(audience, 0) < number for audience, number in moving.items()):
                self.round.run.immovable.update(self.round.batch.hosts)
                erased = [order_call(context, host, "erase the note", {"erase": True}) for host in self.round.untouched]
                return Finishing(self.round.run, [], erased)
        return following

    def _after(self, context: StageContext, has_failed: bool) -> Stage:
        if has_failed:
            return Restoring(self.round, self.round.broken, self.round.fails_back).begin(context)
        # The lock keeps another run's deploy from starting replicas on the hosts during their tasks.
        possible = services_by_host(with_optional_services(context.read_inventory()))
        calls = []
        for host in self.round.untouched:
            services = sorted({*self.round.services, *(service.name for service in possible[host])})
            calls.append(order_call(context, host, "lock", {"hold": {**context.lock, "services": services}}))
        return ConfirmingEmpty(self.round, calls)


@dataclass
class ConfirmingEmpty(Stage):
    round: Round
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        run = self.round.run
        for host, report in reports_of(run, answers).items():
            if report["engines"]:
                run.fail(host, f"the deploy could not take {listed(report['engines'], most=3)} off it")
        return _work_or_restore(self.round, context)


def _work_or_restore(one: Round, context: StageContext) -> Stage:
    if one.run.findings.errors() or not one.untouched:
        reached = (host for host in one.batch.hosts if host not in one.run.unreachable)
        return Unlocking(one, [order_call(context, host, "unlock", {"release": True}) for host in reached])
    # An installer that fails may leave a host with no driver, so one host tries it first.
    size = 1 if one.run.installs_driver and not one.run.has_tried_a_host else len(one.untouched)
    hosts, one.untouched, one.run.has_tried_a_host = one.untouched[:size], one.untouched[size:], True
    return Working(one.run, hosts, one)


@dataclass
class Working(Turn):
    run: Maintenance
    hosts: Sequence[str]
    round: Round
    kind = "work"

    def _next(self, good: Mapping[str, TurnResult]) -> Stage:
        return DrainingGateways(self.round, list(good), [host for host, own in good.items() if own.has_rebooted])


@dataclass
class DrainingGateways(Stage):
    """A gateway serves through its host's tasks, and is drained only for a reboot."""

    round: Round
    hosts: Sequence[str]
    # Those that a driver's installer has had rebooted.
    rebooted: Sequence[str]
    calls: Sequence[Call] = ()

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        inventory = context.read_inventory()
        rebooting = [host for host in self.hosts if inventory.settings.reboot and host not in self.rebooted]
        gateways = [host for host in rebooting if host in inventory.gateway_hosts]
        if gateways and not self.calls:
            calls = [order_call(context, host, "drain the gateways", {"drain_gateways": True}) for host in gateways]
            return replace(self, calls=calls)
        # A drain that has failed does not stop the reboot, which starts the gateways again.
        others = [host for host in self.hosts if host not in rebooting]
        return Rebooting(self.round.run, rebooting, self.round, others) if rebooting else Checking(self.round, others)


@dataclass
class Rebooting(Turn):
    run: Maintenance
    hosts: Sequence[str]
    round: Round
    # The hosts that are ready for their check without it.
    others: Sequence[str]
    kind = "reboot"

    def _next(self, good: Mapping[str, TurnResult]) -> Stage:
        return Checking(self.round, [*self.others, *good])


@dataclass
class Checking(Stage):
    """Waits until the hosts have settled, and then judges their health as health.yml does, without the pings."""

    round: Round
    hosts: Sequence[str]
    calls: Sequence[Call] = ()

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        run, snapshot = self.round.run, context.read_inventory().snapshot
        if self.hosts and not self.calls:
            settle: MaintenanceOrder = {"settle_seconds": _SETTLE_SECONDS}
            calls = [
                order_call(context, host, "check", settle, {"health": None} if host in snapshot.hosts else None)
                for host in self.hosts
            ]
            return replace(self, calls=calls)
        reports, evidence = reports_of(run, answers), health.HealthReadings()
        evidence.add(answers)
        # The tasks themselves may have taken a link down several times.
        found = Findings(run.findings.ignored | {"fabric.flapping"})
        for host in evidence.health:
            health.judge(health.HealthReadings({host: evidence.health[host]}), snapshot, found)
        run.add(found.errors())
        for host, report in reports.items():
            if report["unsettled"]:
                problem = f"after {_SETTLE_SECONDS} s it is not as before: {listed(report['unsettled'], most=4)}"
                run.findings.about(hosts=[host]).error("maintain.unsettled", problem, GO_ON)
        failed = {host for error in run.findings.errors() for host in error.hosts}
        good = [host for host in reports if host not in failed]
        return NotingChecked(
            self.round, [note_call(run, context, host, "checked", self.round.services) for host in good]
        )


@dataclass
class NotingChecked(Stage):
    round: Round
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        self.round.checked += reports_of(self.round.run, answers)
        return _work_or_restore(self.round, context)


@dataclass
class Unlocking(Stage):
    round: Round
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        """A host that does not answer has failed before, or the deploy will name it."""
        return _restore(self.round, context)


def _restore(one: Round, context: StageContext) -> Stage:
    """Also after a failure, since the other hosts of the batch are fit to serve."""
    failed = [host for host in one.batch.hosts if host not in (*one.checked, *one.untouched)]
    if len(failed) == len(one.batch.hosts):
        return end_of(one.run, context)
    return Restoring(one, [*failed, *one.broken], one.fails_back).begin(context)


class Restoring(Deploying):
    def _after(self, context: StageContext, has_failed: bool) -> Stage:
        run, done = self.round.run, [] if has_failed else self.round.checked
        # A host that shares a replica with a failed host still has to have that replica started.
        progress: Progress = "checked" if run.findings.errors() else "done"
        return Finishing(run, done, [note_call(run, context, host, progress, self.round.services) for host in done])


@dataclass
class Finishing(Stage):
    run: Maintenance
    done: Sequence[str]
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        run = self.run
        reports_of(run, answers)
        run.done += self.done
        run.waiting = [host for host in run.waiting if host not in self.done]
        if run.findings.errors():
            return end_of(run, context)
        return run.go_on(run, context)
