"""The stages up to the final decision: observe the hosts, inspect those that will start something, pull images."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ...module_utils._containers.pulling import COPY_NAME
from ...module_utils._findings import Finding
from ...module_utils._messages import Pull
from .._inventory.snapshot import Inventory
from .._planner.plan import plan_file
from .._reports import console, logs
from .._reports.files import write_output
from .._reports.page.page import page_of
from .._state.calls import Call, CallContext, NoAnswer, Reply
from .._state.observations import Observations
from .._state.questions import observation_calls
from .._words import listed
from . import access, bring_up, bug_report, health, import_services
from .jobs import JOBS, Decision, decide
from .recipes import ListingRecipes
from .rolling import RollingOut, hosts_to_work_on
from .stage import Answers, End, Stage, StageContext
from .weights import BringingWeights


def first_stage(job: str, inventory: Inventory, hosts: Sequence[str]) -> Stage:
    if job in ("discover", "network"):
        return bring_up.first_stage(job, inventory, hosts)
    if job == "health":
        return health.first_stage(inventory, hosts)
    if job in ("maintain", "driver"):
        from .maintenance import stages

        return stages.first_stage(job, inventory, hosts, partial(first_stage, "deploy"))
    if job == "import_services":
        return import_services.first_stage(inventory, hosts)
    if job == "usage":
        from . import usage  # Ansible compiles each import anew in every run.

        return usage.first_stage(inventory)
    if job == "recipes":
        return ListingRecipes()
    if job == "bug_report":
        return bug_report.first_stage(inventory, hosts)
    kind, hosts = JOBS[job], hosts if JOBS[job].contacts_hosts else ()
    calls = observation_calls(
        inventory,
        hosts,
        kind.asks_replicas,
        kind.observes_gateways,
        ask_gateways=job == "status",
        # To prune, a run must also find the containers whose files were deleted.
        is_quick=job == "deploy" and not inventory.settings.prune,
        shelf=job == "rollback",
    )
    return Planning(job, calls)


@dataclass
class Planning(Stage):
    job: str
    calls: Sequence[Call] = ()
    observations: Observations = field(default_factory=Observations)
    role: str = "plan"
    more_hosts: Sequence[str] = ()
    shown: console.AlreadyPrinted = field(default_factory=console.AlreadyPrinted)
    weights_are_copied: bool = False
    warnings: Sequence[Finding] = ()

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        for call, reply in answers:
            self.observations.add(call, reply)
        inventory = context.read_inventory()
        for warning in self.warnings:
            inventory.findings.about(warning.service, warning.hosts).warning(warning.code, warning.message, warning.fix)
        decision = decide(self.job, inventory, self.observations)
        plan, work = decision.plan, decision.work
        # Also for a decision that is not final, since the roles register only the first decision as plan_result.
        context.publish({name: plan.endpoints(name) for name in plan.services}, list(plan.findings))
        # Nothing is said before the hosts have told all, so that all findings come at once.
        if decision.questions:
            self.observations.inspected.update(work.inspected)
            return replace(self, calls=decision.questions, more_hosts=hosts_to_work_on(decision))
        if decision.unfit:
            self.observations.add_unfit(decision.unfit)
            return replace(self, calls=())
        silent = {**self.observations.silent_gateways, **self.observations.silent}
        unreachable = [host for host, silence in silent.items() if silence.unreachable]
        end = End("", decision.deferred, unreachable, role=self.role)
        end.problem = self._write_files(decision)
        if decision.blocking or end.problem or not JOBS[self.job].has_work:
            remark = "Nothing was changed." if JOBS[self.job].locks and self.role == "plan" else ""
            report = console.render(decision.situation, work.remarks, self.shown)
            end = replace(end, summary=report, errors=decision.blocking, remark=remark)
            changes_keys = self.job == "deploy" and decision.blocking and context.reaches("gateway")
            return access.keys_alone(decision.situation, end) if changes_keys else end
        end.role = "image" if self.job == "weights" else "serve"
        has_summary = context.reaches("serve") and bool(work.pulls or (work.agenda and not work.weights))
        preview, shown = console.preview(decision.situation, work.remarks, self.shown, has_summary)
        following = replace(self, shown=shown)._after(decision, end, context)
        if following is end and context.reaches(end.role):
            end.summary = preview
        elif preview:
            context.say(f"\n{preview}")
        if work.pulls and context.reaches("image") and not context.check_mode:
            images, hosts = ({key[part]: None for key in work.pulls} for part in (1, 0))
            context.say(f"[{listed(hosts, most=4)}] bringing {listed(images, most=3)}")
        return following

    def _after(self, decision: Decision, end: End, context: StageContext) -> Stage:
        work = decision.work
        if work.pulls:
            calls = [PullCall(host, {"pull": pull}, f"bring {image}") for (host, image, __), pull in work.pulls.items()]
            return replace(self, calls=calls, role="image")
        if work.weights:
            return BringingWeights.of(
                decision, end, self._after_weights(decision, end, context), self.weights_are_copied
            )
        if work.monitoring:
            context.results["monitoring"] = work.monitoring
        if work.measuring and not context.check_mode:
            return work.measuring
        if self.job == "logs":
            calls_for_logs = [Call(host, {"logs": members}, "collect logs") for host, members in work.logs.items()]
            return CollectingLogs(decision.situation.settings.logs_dir, end, calls_for_logs)
        rollout = RollingOut.of(decision, context, self.shown.findings) if work.agenda else end
        return access.around(decision.situation, rollout)

    def _after_weights(self, decision: Decision, end: End, context: StageContext) -> Stage:
        if self.job == "weights" or context.check_mode:
            return RollingOut.of(decision, context, self.shown.findings) if decision.work.agenda else end
        # Hours may have passed by then, so everything is observed anew.
        calls = first_stage(self.job, decision.plan.inventory, context.hosts).calls
        # A build that was pulled by its digest has no tag, so only another pull finds it. That pull fetches nothing.
        pulls = {
            (host, image, build): failure
            for (host, image, build), failure in self.observations.pulls.items()
            if failure or not build
        }
        return Planning(
            self.job,
            calls,
            Observations(pulls=pulls, unfit=self.observations.unfit),
            "image",
            shown=self.shown,
            weights_are_copied=True,
        )

    def _write_files(self, decision: Decision) -> str:
        """Returns what went wrong, if anything."""
        settings = decision.situation.settings
        problem = settings.plan_file and write_output("ascend_plan_file", settings.plan_file, plan_file(decision.plan))
        if settings.history_file and (text := decision.work.history_file):
            problem = problem or write_output("ascend_history_file", settings.history_file, text)
        page = settings.report_file and page_of(self.job, decision.situation, decision.work.remarks)
        return problem or (page and write_output("ascend_report_file", settings.report_file or "", page)) or ""


class PullCall(Call):
    def run(self, connection: CallContext) -> Reply:
        """For an archive: has the host check its room, copies the file there, and has it loaded."""
        pull = self.request["pull"]
        if not pull["archive"] or connection.check_mode:
            return super().run(connection)
        with_copy: Pull = {**pull, "copy": connection.temporary_path(COPY_NAME)}
        room = connection.request({"pull": with_copy})
        if isinstance(room, NoAnswer) or room["pull"]["problem"]:
            return room
        connection.say(f"[{self.host}] copying {pull['archive_bytes'] / 2**30:.1f} GiB")
        connection.upload(pull["archive"], COPY_NAME)
        return connection.request({"pull": with_copy})


@dataclass
class CollectingLogs(Stage):
    directory: str
    end: End
    calls: Sequence[Call]
    role = "serve"

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        by_host = {call.host: reply["logs"] for call, reply in answers if not isinstance(reply, NoAnswer)}
        problems = [f"{call.host}: {reply.reason}" for call, reply in answers if isinstance(reply, NoAnswer)]
        text, problem = logs.save(by_host, self.directory)
        return replace(self.end, summary=text, problem=listed(filter(None, [*problems, problem])))
