"""The stages of maintain.yml and driver.yml.

    survey --> prepare --> +--> choose hosts --> note --> empty --> the operator's tasks --> check --> restore --+
                           +-----------------------------------------------------------------------------------+

To empty and to restore are both deploys: one with the hosts wanted empty, and one with the inventory as it is. So they
move, drain, verify and go back as every deploy does. Each host keeps a note of how far it has come.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from ...module_utils._findings import Finding, Findings
from ...module_utils._host.maintenance import MaintenanceOrder, MaintenanceReport
from ...module_utils._messages import Request
from .._inventory.snapshot import Inventory
from .._printing import report_of
from .._rollout.batches import Batch
from .._state import runs
from .._state.calls import Call, NoAnswer
from .._state.observations import Observations
from .._state.questions import observation_calls
from .._state.situation import Situation
from .._words import counted, listed, natural_order
from . import emptying, health
from .stage import Answers, Context, End, Stage

if TYPE_CHECKING:
    from ...module_utils._host.maintenance import Progress

# After this long, a run that failed is taken to be given up, and the same command begins anew. It spans a weekend.
_RESUMES_WITHIN_SECONDS = 3 * 24 * 3600
# How long a host may take, after its tasks, until its runtime, devices and links are back.
_SETTLE_SECONDS = 180
_GO_ON = "mend that, and run the same command to go on from here"

# Makes the first stage of a deploy.
Deploy = Callable[[Inventory, Sequence[str]], Stage]


class Outcome(NamedTuple):
    """How a host's turn at Ansible's tasks ended."""

    # Empty if it went well.
    problem: str
    # From preparing a driver: the version that is wanted, and whether the host runs that already.
    driver: str = ""
    is_current: bool = False


@dataclass
class Maintenance:
    """One run, as it goes from batch to batch."""

    deploy: Deploy
    installs_driver: bool
    # All hosts that the command is for, and those that are still to come.
    asked: Sequence[str]
    waiting: list[str]
    # What the same command has in common with this one.
    work: str = ""
    # By host, the version of the driver that it is to get.
    drivers: dict[str, str] = field(default_factory=dict)
    done: list[str] = field(default_factory=list)
    # Those that needed nothing, each with the reason.
    spared: dict[str, str] = field(default_factory=dict)
    # Those whose replicas a deploy turned out to have no place for.
    immovable: set[str] = field(default_factory=set)
    findings: Findings = field(default_factory=Findings)
    unreachable: set[str] = field(default_factory=set)
    has_tried_a_host: bool = False

    def fail(self, host: str, problem: str, is_unreachable: bool = False) -> None:
        self.findings.about(hosts=[host]).refuse("maintain.failed", problem, _GO_ON)
        self.unreachable.update([host] if is_unreachable else ())

    def add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            about = self.findings.about(finding.service, finding.hosts)
            (about.refuse if finding.level == "error" else about.warning)(finding.code, finding.message, finding.fix)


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
    # The names of the replicas that there were before.
    replicas: Collection[str]
    fails_back: bool
    # The hosts whose tasks are still to run, and those that have passed their check.
    untouched: list[str]
    checked: list[str]


def first_stage(job: str, inventory: Inventory, hosts: Sequence[str], deploy: Deploy) -> Stage:
    snapshot, installs_driver = inventory.snapshot, job == "driver"
    known = {*snapshot.hosts, *(() if installs_driver else snapshot.gateway_hosts)}
    asked = sorted(known.intersection(hosts), key=lambda host: (host not in snapshot.hosts, natural_order(host)))
    run = Maintenance(deploy, installs_driver, asked, list(asked))
    return Surveying(run, _survey_calls(inventory))


def _survey_calls(inventory: Inventory) -> list[Call]:
    """The budgets and the free places are those of the whole fleet, whatever --limit says."""
    inventory = emptying.with_optional_services(inventory)
    note: Request = {"maintenance": {"owner": inventory.settings.owner}}
    calls = observation_calls(inventory, inventory.snapshot.hosts, ask=True, gateways=True)
    return [replace(call, request={**call.request, **note}) for call in calls]


def _order(context: Context, host: str, label: str, order: MaintenanceOrder, more: Request | None = None) -> Call:
    return Call(host, {"maintenance": {"owner": context.lock["owner"], **order}, **(more or {})}, label)


def _note(run: Maintenance, context: Context, host: str, progress: Progress, services: Collection[str] = ()) -> Call:
    entry = {"work": run.work, "progress": progress, "run": context.lock, "services": sorted(services)}
    return _order(context, host, f"note: {progress}", {"write": entry})  # type: ignore[typeddict-item]


def _reports(run: Maintenance, answers: Answers) -> dict[str, MaintenanceReport]:
    """A host that gives none has failed."""
    reports = {}
    for call, reply in answers:
        if isinstance(reply, NoAnswer):
            run.fail(call.host, f"it does not answer: {reply.reason}", reply.unreachable)
        else:
            reports[call.host] = reply["maintenance"]
    return reports


class Survey:
    """What the fleet runs, and its hosts' notes."""

    def __init__(self, answers: Answers, context: Context) -> None:
        self.observations = Observations()
        for call, reply in answers:
            self.observations.add(call, reply)
        self.silent = {call.host: reply for call, reply in answers if isinstance(reply, NoAnswer)}
        self.reports = {call.host: reply["maintenance"] for call, reply in answers if not isinstance(reply, NoAnswer)}
        self.notes = {host: report["note"] for host, report in self.reports.items() if report["note"]}
        self.inventory = emptying.with_optional_services(context.read_inventory())
        self.situation = Situation(self.inventory, self.observations)

    def progress_of(self, host: str, work: str) -> Progress | None:
        """How far the same command has taken the host."""
        note = self.notes.get(host)
        is_fresh = note and note["work"] == work and self.reports[host]["age_seconds"] < _RESUMES_WITHIN_SECONDS
        return note["progress"] if note and is_fresh else None

    def is_unfinished(self, host: str) -> bool:
        return host in self.notes and self.notes[host]["progress"] != "done"

    def services_of(self, hosts: Collection[str]) -> set[str]:
        """With those that an earlier run has taken off these hosts, if the inventory still has them."""
        taken_off = {name for host in filter(self.is_unfinished, hosts) for name in self.notes[host]["services"]}
        return emptying.services_on(self.situation, hosts) | (taken_off & self.inventory.services.keys())


@dataclass
class Surveying(Stage):
    """Refuses what is wrong with the command, before anything is touched."""

    run: Maintenance
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: Context) -> Stage:
        run, survey = self.run, Survey(answers, context)
        run.findings = Findings(survey.inventory.findings.ignored)
        _check_command(run, survey.inventory)
        _check_fleet(run, survey, context)
        if run.findings.errors():
            return _end(run, context, "Nothing was changed.")
        return Preparing(run, list(run.waiting), answers)


def _check_command(run: Maintenance, inventory: Inventory) -> None:
    settings, tasks = inventory.settings, inventory.snapshot.tasks_file
    if settings.only:
        message = "ascend_only picks services, and maintenance goes by host"
        run.findings.refuse("value.invalid", message, "remove it, and pick hosts with --limit")
    if settings.tasks and not tasks:
        message = f"ascend_tasks names {settings.tasks}, which is no file on the controller"
        run.findings.refuse("value.invalid", message, "give a full path, or one from the inventory's directory")
    if settings.understood and not (settings.tasks or settings.reboot or run.installs_driver):
        fix = "add -e ascend_tasks=FILE, or -e ascend_reboot=true, or both"
        run.findings.refuse("key.missing", "there is nothing to do on the hosts", fix)
    if not run.asked and inventory.snapshot.hosts:
        run.findings.refuse("inventory.no_hosts", "--limit leaves no host to work on", "correct it")
    work = (run.installs_driver, run.asked, tasks and tasks["checksum"], settings.reboot)
    run.work = hashlib.sha256(json.dumps(work).encode()).hexdigest()[:16]


def _check_fleet(run: Maintenance, survey: Survey, context: Context) -> None:
    """Each batch begins with this, since hours may have passed."""
    situation = survey.situation
    for host in [host for host in run.waiting if host in survey.silent]:
        is_excused = emptying.is_in_maintenance(situation, host)
        survey.silent[host].report(run.findings.about(hosts=[host]), "no further host is taken", is_excused)
        run.unreachable.update([host] if survey.silent[host].unreachable else ())
        if is_excused:
            run.waiting.remove(host)
            run.spared[host] = "in maintenance, and does not answer"
    for host in filter(survey.is_unfinished, survey.notes):
        other = survey.notes[host]["run"]
        is_here = other["holder"]["machine"] == context.lock["holder"]["machine"]
        if other["id"] != context.lock["id"] and is_here and not runs.has_ended(other):
            message = "another run is maintaining it: {user} (process {pid}, since {since})".format(**other["holder"])
            run.findings.about(hosts=[host]).refuse("run.held", message, "run again when it has ended")
    situation.refuse_locked_services()
    run.add(error for error in situation.findings.errors() if error.code == "state.newer_format")
    emptying.refuse_pending_changes(situation, survey.services_of(run.waiting), run.findings)


class Turn(Stage):
    """Ansible's own tasks are to run on some hosts. The loop rests until the playbook says how they ended."""

    role = "tasks"
    # The task file of the role maintain that runs them.
    kind: str
    run: Maintenance
    hosts: Sequence[str]

    def after(self, outcomes: Mapping[str, Outcome]) -> Stage:
        """A host that has no outcome was lost on the way."""
        for host in self.hosts:
            if host not in outcomes:
                self.run.fail(host, "the connection was lost during its tasks", is_unreachable=True)
            elif outcomes[host].problem:
                self.run.fail(host, outcomes[host].problem)
        return self._next({host: own for host, own in outcomes.items() if host in self.hosts and not own.problem})

    def _next(self, good: Mapping[str, Outcome]) -> Stage:
        raise NotImplementedError


@dataclass
class Preparing(Turn):
    run: Maintenance
    hosts: Sequence[str]
    answers: Answers
    kind = "prepare"

    def _next(self, good: Mapping[str, Outcome]) -> Stage:
        run = self.run
        run.drivers = {host: outcome.driver for host, outcome in good.items() if outcome.driver}
        run.work += "".join(sorted(set(run.drivers.values())))
        current = [host for host, outcome in good.items() if outcome.is_current]
        # To copy packages takes long, so the fleet is then looked at anew.
        return Beginning(run, current, None if run.installs_driver else self.answers)


@dataclass
class Beginning(Stage):
    run: Maintenance
    current: Sequence[str]
    answers: Answers | None

    def advance(self, answers: Answers, context: Context) -> Stage:
        if self.run.findings.errors():
            return _end(self.run, context, "Nothing was drained.")
        if self.answers:
            return Choosing(self.run, (), self.current).advance(self.answers, context)
        return Choosing(self.run, _survey_calls(context.read_inventory()), self.current)


@dataclass
class Choosing(Stage):
    run: Maintenance
    calls: Sequence[Call]
    # The hosts that run the wanted driver already.
    current: Sequence[str] = ()

    def advance(self, answers: Answers, context: Context) -> Stage:
        run, survey = self.run, Survey(answers, context)
        self._spare_hosts(survey)
        _check_fleet(run, survey, context)
        _check_driver_partners(run, survey.situation)
        if run.findings.errors():
            return _end(run, context)
        batch, reasons = self._choose(survey, context)
        while batch and context.check_mode:
            context.say(f"Would take {listed(batch.hosts)}.")
            run.waiting = [host for host in run.waiting if host not in batch.hosts]
            run.done += batch.hosts
            batch, reasons = self._choose(survey, context)
        if batch is None:
            _pass_over(run, reasons, survey)
            noted = [host for host in run.asked if host in survey.notes and not survey.is_unfinished(host)]
            return Ending(run, [_order(context, host, "erase the note", {"erase": True}) for host in noted])
        context.say(f"\nTaking {listed(batch.hosts)}; {len(run.waiting) - len(batch.hosts)} more to come.\n")
        return _begin_round(run, batch, survey, context)

    def _spare_hosts(self, survey: Survey) -> None:
        run = self.run
        for host in run.waiting:
            if host in self.current and not survey.is_unfinished(host):
                run.spared[host] = "up to date"
            # A driver's version says better than a note whether there is work.
            elif not run.installs_driver and survey.progress_of(host, run.work) == "done":
                run.spared[host] = "done by an earlier run"
        run.waiting = [host for host in run.waiting if host not in run.spared]

    def _choose(self, survey: Survey, context: Context) -> tuple[Batch | None, dict[str, str]]:
        run, situation = self.run, survey.situation

        def movable(hosts: Sequence[str]) -> Mapping[str, int]:
            if run.immovable.intersection(hosts):
                return {}
            empty = {*hosts, *_broken(survey)}
            wanted = emptying.with_empty_hosts(survey.inventory, empty, survey.services_of(hosts))
            return emptying.newly_placed(wanted, survey.observations, _replica_names(situation))

        occupancy = emptying.occupancy_of(situation, keeps_replicas_whole=run.installs_driver)
        # What an earlier run has left half done is finished before any other host is touched.
        unfinished = [host for host in run.waiting if survey.is_unfinished(host)]
        batch = occupancy.next_batch(unfinished, movable)[0] if unfinished else None
        if batch:
            return batch, {}
        return occupancy.next_batch(run.waiting, movable, is_trial=run.installs_driver and not run.done)


def _broken(survey: Survey) -> list[str]:
    """The hosts on which a run has failed, unless a deploy has put them to use again."""
    begun = (host for host, note in survey.notes.items() if note["progress"] == "begun")
    return [host for host in begun if host in survey.observations.hosts and not survey.reports[host]["engines"]]


def _replica_names(situation: Situation) -> set[str]:
    return {name for name, __ in (*situation.planned, *situation.fleet.replicas)}


def _check_driver_partners(run: Maintenance, situation: Situation) -> None:
    """A replica cannot start on hosts with different drivers."""
    wanted = {version.lower() for version in run.drivers.values()}
    others = (host for name, host in situation.plan.hosts.items() if name not in run.waiting and wanted)
    behind = {host.name for host in others if (host.driver_version or "").lower() not in wanted}
    for replica, partners in emptying.split_replicas(situation, run.waiting, behind).items():
        message = f"{replica} could not start again, since {listed(partners)} would keep another driver"
        run.findings.about(hosts=partners).refuse(
            "limit.splits_replica", message, f"add {','.join(partners)} to --limit"
        )


def _pass_over(run: Maintenance, reasons: Mapping[str, str], survey: Survey) -> None:
    snapshot = survey.inventory.snapshot
    has_all_hosts = len(run.asked) == len({*snapshot.hosts, *snapshot.gateway_hosts})
    for host, reason in reasons.items():
        about = run.findings.about(hosts=[host])
        # Most fleets have one gateway host. Where nobody has picked it by name, it does not fail the run.
        is_implied = has_all_hosts and list(snapshot.gateway_hosts) == [host] and host not in snapshot.hosts
        fix = "make room or add a second one; or accept the outage, with --limit and -e ascend_allow_downtime=true"
        (about.warning if is_implied else about.error)("maintain.passed_over", f"it was passed over: {reason}", fix)


def _begin_round(run: Maintenance, batch: Batch, survey: Survey, context: Context) -> Stage:
    services = survey.services_of(batch.hosts)
    checked = [host for host in batch.hosts if survey.progress_of(host, run.work) == "checked"]
    one = Round(
        run,
        batch,
        services,
        fleet=list(survey.inventory.snapshot.hosts),
        broken=[host for host in _broken(survey) if host not in batch.hosts],
        silent=list(survey.silent),
        replicas=_replica_names(survey.situation),
        fails_back=not emptying.uses_spares(survey.situation, services),
        untouched=[host for host in batch.hosts if host not in checked],
        checked=checked,
    )
    return Noting(one, [_note(run, context, host, "begun", services) for host in one.untouched])


@dataclass
class Noting(Stage):
    round: Round
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: Context) -> Stage:
        _reports(self.round.run, answers)
        if self.round.run.findings.errors():
            return _end(self.round.run, context)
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

    def begin(self, context: Context) -> Stage:
        if not self.round.services:
            return self._after(context, has_failed=False)
        inner = self._inner(context)
        return self._at(self.round.run.deploy(inner.read_inventory(), inner.hosts), context)

    def advance(self, answers: Answers, context: Context) -> Stage:
        return self._at(self.deploy.advance(answers, self._inner(context)), context)

    def steps_ahead(self) -> int:
        return self.deploy.steps_ahead()

    def _inner(self, context: Context) -> Context:
        def wanted() -> Inventory:
            return emptying.with_empty_hosts(context.read_inventory(), self.empty, self.round.services, self.fails_back)

        return replace(context, read_inventory=wanted, hosts=self.round.fleet)

    def _at(self, stage: Stage, context: Context) -> Stage:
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
            run.findings.refuse("maintain.failed", stage.problem, _GO_ON)
        return self._after(context, has_failed=bool(errors or stage.problem))

    def _after(self, context: Context, has_failed: bool) -> Stage:
        raise NotImplementedError


class Emptying(Deploying):
    def advance(self, answers: Answers, context: Context) -> Stage:
        planning: Observations | None = getattr(self.deploy, "observations", None)
        following = super().advance(answers, context)
        moving = self.round.batch.moving
        # The deploy's checks may have ruled out the place that a last replica was to move to. Nothing is drained yet.
        if following is self and moving and planning and not hasattr(self.deploy, "observations"):
            placed = emptying.newly_placed(self._inner(context).read_inventory(), planning, self.round.replicas)
            if any(placed.get(pool, 0) < number for pool, number in moving.items()):
                self.round.run.immovable.update(self.round.batch.hosts)
                erased = [_order(context, host, "erase the note", {"erase": True}) for host in self.round.untouched]
                return Finishing(self.round.run, [], erased)
        return following

    def _after(self, context: Context, has_failed: bool) -> Stage:
        if has_failed:
            return Restoring(self.round, self.round.broken, self.round.fails_back).begin(context)
        return ConfirmingEmpty(self.round, [_order(context, host, "is it empty?", {}) for host in self.round.untouched])


@dataclass
class ConfirmingEmpty(Stage):
    round: Round
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: Context) -> Stage:
        run = self.round.run
        for host, report in _reports(run, answers).items():
            if report["engines"]:
                run.fail(host, f"the deploy could not take {listed(report['engines'], most=3)} off it")
        if run.findings.errors():
            return Restoring(self.round, self.round.broken, self.round.fails_back).begin(context)
        return _work_or_restore(self.round, context)


def _work_or_restore(one: Round, context: Context) -> Stage:
    if one.run.findings.errors() or not one.untouched:
        return _restore(one, context)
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

    def _next(self, good: Mapping[str, Outcome]) -> Stage:
        return Checking(self.round, list(good))


@dataclass
class Checking(Stage):
    """Waits until the hosts have settled, and then judges their health as health.yml does, without the pings."""

    round: Round
    hosts: Sequence[str]
    calls: Sequence[Call] = ()

    def advance(self, answers: Answers, context: Context) -> Stage:
        run, snapshot = self.round.run, context.read_inventory().snapshot
        if self.hosts and not self.calls:
            settle: MaintenanceOrder = {"settle_seconds": _SETTLE_SECONDS}
            calls = [
                _order(context, host, "check", settle, {"health": None} if host in snapshot.hosts else None)
                for host in self.hosts
            ]
            return replace(self, calls=calls)
        reports, evidence = _reports(run, answers), health.Evidence()
        evidence.add(answers)
        # The tasks themselves may have taken a link down several times.
        found = Findings(run.findings.ignored | {"fabric.flapping"})
        for host in evidence.health:
            health.judge(health.Evidence({host: evidence.health[host]}), snapshot, found)
        run.add(found.errors())
        for host, report in reports.items():
            if report["unsettled"]:
                problem = f"after {_SETTLE_SECONDS} s it is not as before: {listed(report['unsettled'], most=4)}"
                run.findings.about(hosts=[host]).error("maintain.unsettled", problem, _GO_ON)
        failed = {host for error in run.findings.errors() for host in error.hosts}
        good = [host for host in reports if host not in failed]
        return NotingChecked(self.round, [_note(run, context, host, "checked", self.round.services) for host in good])


@dataclass
class NotingChecked(Stage):
    round: Round
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: Context) -> Stage:
        self.round.checked += _reports(self.round.run, answers)
        return _work_or_restore(self.round, context)


def _restore(one: Round, context: Context) -> Stage:
    """Also after a failure, since the other hosts of the batch are fit to serve."""
    failed = [host for host in one.batch.hosts if host not in (*one.checked, *one.untouched)]
    if len(failed) == len(one.batch.hosts):
        return _end(one.run, context)
    return Restoring(one, [*failed, *one.broken], one.fails_back).begin(context)


class Restoring(Deploying):
    def _after(self, context: Context, has_failed: bool) -> Stage:
        run, done = self.round.run, [] if has_failed else self.round.checked
        # A host that shares a replica with one that failed still has to have that replica started.
        progress: Progress = "checked" if run.findings.errors() else "done"
        return Finishing(run, done, [_note(run, context, host, progress, self.round.services) for host in done])


@dataclass
class Finishing(Stage):
    run: Maintenance
    done: Sequence[str]
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: Context) -> Stage:
        run = self.run
        _reports(run, answers)
        run.done += self.done
        run.waiting = [host for host in run.waiting if host not in self.done]
        if run.findings.errors():
            return _end(run, context)
        return Choosing(run, _survey_calls(context.read_inventory()))


@dataclass
class Ending(Stage):
    """The notes go, also where a host was passed over, or the same command would leave the others out next month."""

    run: Maintenance
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: Context) -> Stage:
        _reports(self.run, answers)
        return _end(self.run, context, "")


def _end(run: Maintenance, context: Context, remark: str = "No further host was taken.") -> End:
    verb = "Would be maintained" if context.check_mode else "Maintained"
    rows = {verb: run.done, "Not maintained": run.waiting}
    for host, reason in run.spared.items():
        rows.setdefault(f"Left out, {reason}", []).append(host)
    lines = [f"{title}: {listed(hosts, most=20)}" for title, hosts in rows.items() if hosts]
    context.publish({}, list(run.findings))
    totals = f"{len(run.done)} of {counted(len(run.asked), 'host')} {verb.lower()}"
    return End(report_of([lines], run.findings, totals), run.findings.errors(), sorted(run.unreachable), remark=remark)
