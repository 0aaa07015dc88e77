"""The stages between the rounds: check the command and the fleet, prepare the hosts, and choose the next batch."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ....module_utils._findings import Findings
from ..._inventory.snapshot import Inventory
from ..._state import runs
from ..._state.calls import Call
from ..._state.situation import Situation
from ..._words import listed, natural_order
from ..stage import Answers, Stage, StageContext
from .batches import Batch
from .rounds import begin_round
from .run import Deploy, Maintenance, Turn, TurnResult, end_of, order_call, reports_of
from .survey import (
    FleetSurvey,
    broken_hosts,
    is_in_maintenance,
    known_replicas,
    newly_placed,
    occupancy_of,
    refuse_pending_changes,
    split_replicas,
    survey_calls,
    with_empty_hosts,
)


def first_stage(job: str, inventory: Inventory, hosts: Sequence[str], deploy: Deploy) -> Stage:
    snapshot, installs_driver = inventory.snapshot, job == "driver"
    known = {*snapshot.hosts, *(() if installs_driver else snapshot.gateway_hosts)}
    asked = sorted(known.intersection(hosts), key=lambda host: (host not in snapshot.hosts, natural_order(host)))
    run = Maintenance(deploy, _go_on, installs_driver, asked, list(asked))
    return Surveying(run, survey_calls(inventory))


def _go_on(run: Maintenance, context: StageContext) -> Stage:
    return Choosing(run, survey_calls(context.read_inventory()))


@dataclass
class Surveying(Stage):
    """Refuses what is wrong with the command, before anything is touched."""

    run: Maintenance
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        run, survey = self.run, FleetSurvey(answers, context)
        run.findings = Findings(survey.inventory.findings.ignored)
        _check_command(run, survey.inventory)
        _check_fleet(run, survey, context)
        if run.findings.errors():
            return end_of(run, context, "Nothing was changed.")
        # Without a driver, all there is to prepare is to load the operator's tasks, and any host can do that.
        return Preparing(run, run.waiting[: None if run.installs_driver else 1], answers)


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


def _check_fleet(run: Maintenance, survey: FleetSurvey, context: StageContext) -> None:
    """Each batch begins with this, since hours may have passed."""
    situation = survey.situation
    for host in [host for host in run.waiting if host in survey.silent]:
        is_excused = is_in_maintenance(situation, host)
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
    refuse_pending_changes(situation, survey.services_of(run.waiting), run.findings)


@dataclass
class Preparing(Turn):
    run: Maintenance
    hosts: Sequence[str]
    answers: Answers
    kind = "prepare"

    def _next(self, good: Mapping[str, TurnResult]) -> Stage:
        run = self.run
        run.drivers = {host: outcome.driver for host, outcome in good.items() if outcome.driver}
        run.work += "".join(sorted(set(run.drivers.values())))
        current = [host for host, outcome in good.items() if outcome.is_current]
        return Beginning(run, current, self.answers)


@dataclass
class Beginning(Stage):
    run: Maintenance
    current: Sequence[str]
    answers: Answers

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        if self.run.findings.errors():
            return end_of(self.run, context, "Nothing was drained.")
        # To copy packages takes long, so the fleet is then looked at anew.
        if self.run.installs_driver and not context.check_mode:
            return Choosing(self.run, survey_calls(context.read_inventory()), self.current)
        return Choosing(self.run, (), self.current).advance(self.answers, context)


@dataclass
class Choosing(Stage):
    run: Maintenance
    calls: Sequence[Call]
    # The hosts that run the wanted driver already.
    current: Sequence[str] = ()

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        run, survey = self.run, FleetSurvey(answers, context)
        self._spare_hosts(survey)
        _check_fleet(run, survey, context)
        _check_driver_partners(run, survey.situation)
        if run.findings.errors():
            return end_of(run, context)
        batch, reasons = self._choose(survey, context)
        while batch and context.check_mode:
            context.say(f"Would take {listed(batch.hosts)}.")
            run.waiting = [host for host in run.waiting if host not in batch.hosts]
            run.done += batch.hosts
            batch, reasons = self._choose(survey, context)
        if batch is None:
            _pass_over(run, reasons, survey)
            noted = [host for host in run.asked if host in survey.notes and not survey.is_unfinished(host)]
            return Ending(run, [order_call(context, host, "erase the note", {"erase": True}) for host in noted])
        context.say(f"\nTaking {listed(batch.hosts)}; {len(run.waiting) - len(batch.hosts)} more to come.\n")
        return begin_round(run, batch, survey, context)

    def _spare_hosts(self, survey: FleetSurvey) -> None:
        run = self.run
        for host in run.waiting:
            if host in self.current and not survey.is_unfinished(host):
                run.spared[host] = "up to date"
            # A driver's version says better than a note whether there is work.
            elif not run.installs_driver and survey.progress_of(host, run.work) == "done":
                run.spared[host] = "done by an earlier run"
        run.waiting = [host for host in run.waiting if host not in run.spared]

    def _choose(self, survey: FleetSurvey, context: StageContext) -> tuple[Batch | None, dict[str, str]]:
        run, situation = self.run, survey.situation

        def movable(hosts: Sequence[str]) -> Mapping[str, int]:
            if run.immovable.intersection(hosts):
                return {}
            empty = {*hosts, *broken_hosts(survey)}
            wanted = with_empty_hosts(survey.inventory, empty, survey.services_of(hosts))
            return newly_placed(wanted, survey.observations, known_replicas(situation))

        occupancy = occupancy_of(situation, keeps_replicas_whole=run.installs_driver)
        # What an earlier run has left half done is finished before any other host is touched.
        unfinished = [host for host in run.waiting if survey.is_unfinished(host)]
        batch = occupancy.next_batch(unfinished, movable)[0] if unfinished else None
        if batch:
            return batch, {}
        return occupancy.next_batch(run.waiting, movable, is_trial=run.installs_driver and not run.done)


def _check_driver_partners(run: Maintenance, situation: Situation) -> None:
    """A replica cannot start on hosts with different drivers."""
    wanted = {version.lower() for version in run.drivers.values()}
    others = (host for name, host in situation.plan.hosts.items() if name not in run.waiting and wanted)
    behind = {host.name for host in others if (host.driver_version or "").lower() not in wanted}
    for replica, partners in split_replicas(situation, run.waiting, behind).items():
        message = f"{replica} could not start again, since {listed(partners)} would keep another driver"
        run.findings.about(hosts=partners).refuse(
            "limit.splits_replica", message, f"add {','.join(partners)} to --limit"
        )


def _pass_over(run: Maintenance, reasons: Mapping[str, str], survey: FleetSurvey) -> None:
    snapshot = survey.inventory.snapshot
    has_all_hosts = len(run.asked) == len({*snapshot.hosts, *snapshot.gateway_hosts})
    for host, reason in reasons.items():
        about = run.findings.about(hosts=[host])
        # Most fleets have one gateway host. Where nobody has picked it by name, it does not fail the run.
        is_implied = has_all_hosts and list(snapshot.gateway_hosts) == [host] and host not in snapshot.hosts
        fix = "make room or add a second one; or accept the outage, with --limit and -e ascend_allow_downtime=true"
        (about.warning if is_implied else about.error)("maintain.passed_over", f"it was passed over: {reason}", fix)


@dataclass
class Ending(Stage):
    """The notes go, also where a host was passed over, or the same command would leave the others out next month."""

    run: Maintenance
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        reports_of(self.run, answers)
        return end_of(self.run, context, "")
