"""The job of benchmark.yml: loads each selected service, one concurrency after the other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from urllib.parse import urlsplit

from ...module_utils._findings import Findings
from ...module_utils._load.messages import Figures, Load
from .._inventory import addresses
from .._reports import benchmark as report
from .._reports.files import write_output
from .._reports.page.page import page_of
from .._state.calls import Call, NoAnswer
from .._state.observations import Observations
from .._state.situation import Situation
from .stage import Answers, Context, End, Stage
from .work import Work


def decide(situation: Situation) -> Work:
    situation.refuse_unknown_names()
    work, settings = Work(), situation.settings
    report.earlier_figures(settings, situation.findings)
    for name, service in situation.plan.inventory.services.items():
        findings = situation.findings.about(name)
        if service and service.task != "generate" and situation.scope.includes(name):
            findings.warning("benchmark.failed", f"the task {service.task} is not measured", "nothing to do")
        elif situation.scope.includes(name):
            work.loads += [(name, *pair) for pair in _loads(situation, name, findings)]
    return work


def _loads(situation: Situation, service: str, findings: Findings) -> list[tuple[str, Load]]:
    """The load comes from the first replica's leader, and goes straight to every replica that clients call."""
    chosen = (r for r in situation.fleet.of(service) if r.is_front and situation.scope.selects(service, r.name))
    serving = [replica for replica in chosen if replica.may_serve and replica.key not in situation.superseded]
    if not serving:
        findings.refuse("benchmark.failed", "no replica serves, so there is nothing to measure", "run status.yml")
        return []
    host, workload = serving[0].hosts[0], situation.settings.benchmark
    places = ((at, url) for replica in serving for at, own in replica.identities.items() for url in own["endpoints"])
    urls = [url for at, url in places if at == host or not addresses.is_loopback(urlsplit(url).hostname or "")]
    member = situation.fleet.reference(serving[0], host)
    return [
        (
            host,
            Load(
                member=member,
                urls=urls,
                concurrency=streams,
                requests=max(workload.requests, streams),
                input_tokens=workload.input_tokens,
                output_tokens=workload.output_tokens,
            ),
        )
        for streams in workload.concurrency
    ]


@dataclass
class Benchmarking(Stage):
    # The service, the host and the load of each row that is left.
    loads: Sequence[tuple[str, str, Load]]
    observations: Observations
    calls: Sequence[Call] = ()
    figures: dict[str, list[Figures]] = field(default_factory=dict)
    # The service, what went wrong, and whether every request failed.
    problems: list[tuple[str, str, bool]] = field(default_factory=list)
    role = "serve"

    def steps_ahead(self) -> int:
        return len(self.loads)

    def advance(self, answers: Answers, context: Context) -> Stage:
        for __, reply in answers:
            (service, _host, load), *self.loads = self.loads
            problem = reply.reason if isinstance(reply, NoAnswer) else reply["load"]["problem"]
            row = None if isinstance(reply, NoAnswer) else reply["load"]["figures"]
            failed = row["failed"] if row else load["requests"]
            if problem:
                message = (
                    f"at concurrency {load['concurrency']}, {failed} of {load['requests']} requests failed: {problem}"
                )
                self.problems.append((service, message, failed == load["requests"]))
            if row:
                self.figures.setdefault(service, []).append(row)
                context.say(report.progress(service, row, len(self.loads)))
        if not self.loads:
            return self._end(context)
        service, host, load = self.loads[0]
        return replace(self, calls=[Call(host, {"load": load}, f"load {service} with {load['concurrency']} streams")])

    def _end(self, context: Context) -> End:
        situation = Situation(context.read_inventory(), self.observations)
        work, settings, findings = decide(situation), situation.settings, situation.findings
        for service, message, is_total in self.problems:
            tell = findings.about(service).refuse if is_total else findings.about(service).warning
            tell("benchmark.failed", message, "see that the tokens fit the context, or lower the concurrency")
        work.remarks.benchmarks = report.results(situation, self.figures)
        text = report.as_file(self.figures, asdict(settings.benchmark))
        problem = settings.benchmark_file and write_output("ascend_benchmark_file", settings.benchmark_file, text)
        page = settings.report_file and page_of("benchmark", situation, work.remarks)
        problem = problem or (page and write_output("ascend_report_file", settings.report_file or "", page))
        context.publish({name: situation.plan.endpoints(name) for name in self.figures}, list(findings))
        errors = [error for error in findings.errors() if error.code in ("benchmark.failed", "host.unreachable")]
        lost = [host for host, silence in self.observations.silent.items() if silence.unreachable]
        summary = report.render(work.remarks.benchmarks, settings.benchmark, findings)
        return End(summary, errors, lost, problem=problem or "", role=self.role)
