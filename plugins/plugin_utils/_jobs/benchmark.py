"""The job of benchmark.yml: loads each selected service, one concurrency after the other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._findings import Findings
from ...module_utils._load.messages import Figures, Load, MeasuredVersion, MeasurementNews, Target
from .._inventory import requests_file
from .._inventory.workload import Workload
from .._reports import benchmark as report
from .._reports.files import write_output
from .._reports.page.page import page_of
from .._state.observations import Observations
from .._state.situation import Situation
from .._words import counted
from . import capacity, measuring
from .measuring import MeasurementCall, OwnShare, Subject
from .stage import Answers, End, Stage, StageContext
from .work import Work

_USUAL_REQUESTS = 64


@dataclass
class _Series:
    """The rows of one service."""

    subject: Subject
    target: Target | None
    # How many of the operator's requests suit its task, and how many of them the rows so far may have sent.
    own_requests: int
    own_sent: int = 0
    rows: list[Figures] = field(default_factory=list)
    version: MeasuredVersion | None = None
    # What went wrong in each row, and whether it left no figures to go on from.
    problems: list[str] = field(default_factory=list)
    has_failed: bool = False

    def next_load(self, workload: Workload) -> Load | None:
        if self.target:
            streams = capacity.next_concurrency(self.rows)
            requests = capacity.requests_for(streams or 1, workload.requests)
        else:
            streams = next(iter(workload.concurrency[len(self.rows) :]), None)
            requests = max(workload.requests or _USUAL_REQUESTS, streams or 1)
        if streams is None or self.has_failed:
            return None
        return {
            "concurrency": streams,
            "requests": requests,
            "input_tokens": workload.input_tokens,
            "output_tokens": workload.output_tokens,
            "target": self.target,
            "ramp_seconds": capacity.ramp_seconds(self.rows),
        }

    def call_for(self, load: Load, workload: Workload) -> MeasurementCall:
        """The load comes from the first replica's host, and goes straight to every replica that clients call."""
        subject, own = self.subject, None
        if workload.requests_file:
            # A steady load also sends a request on each stream before those that count, and one after them.
            needed = load["requests"] + (2 * load["concurrency"] if self.target else 0)
            positions = range(self.own_sent, self.own_sent + min(needed, self.own_requests))
            own = OwnShare(workload.requests_file, subject.task, positions)
            self.own_sent += needed
        order = measuring.new_measurement(subject.places, own, workload.show_text)
        label = f"load {subject.service} with {load['concurrency']} streams"
        return MeasurementCall(subject.places[0].host, {"measurement": {**order, "load": load}}, label, own)

    def take_in(self, streams: int, news: MeasurementNews) -> Figures | None:
        loaded = news["loaded"]
        if loaded is None:
            self.problems.append(f"at concurrency {streams}, nothing was measured: {news['detail']}")
            self.has_failed = True
            return None
        row, self.version = loaded["figures"], loaded["version"]
        # A search has to go too far once, and an engine may answer that by turning requests away.
        is_expected = bool(self.target and self.rows and not report.meets_target(row))
        if loaded["problem"] and not is_expected:
            failures = f"{row['failed']} of {row['requests']} requests failed"
            self.problems.append(f"at concurrency {streams}, {failures}: {loaded['problem']}")
            self.has_failed = row["failed"] == row["requests"]
        self.rows.append(row)
        return row


def decide(situation: Situation) -> Work:
    workload, findings = situation.settings.benchmark, situation.findings
    report.read_earlier(situation.settings, findings)
    own = measuring.own_requests("ascend_benchmark", workload.requests_file, findings)
    series = []
    # Capacity is that of one replica.
    for subject in measuring.subjects(situation, "benchmark.failed", most_replicas=1 if workload.target else None):
        about, suited = findings.about(subject.service), len(requests_file.for_task(own, subject.task))
        if own and not suited:
            message = f"requests_file has no request for the task {subject.task}, so the service is not measured"
            about.warning("benchmark.failed", message, "select other services with ascend_only")
        else:
            series.append(_Series(subject.reached_from_first_host(), _target_for(subject, workload, about), suited))
    return Work(measuring=Benchmarking(series, workload, situation.observations) if series else None)


def _target_for(subject: Subject, workload: Workload, findings: Findings) -> Target | None:
    if workload.target and subject.task != "generate" and "ttft_ms" not in workload.target:
        message = f"the task {subject.task} gives no tokens, so tpot_ms sets no limit, and no capacity is found"
        findings.warning("benchmark.target", message, "give ttft_ms, which here limits the whole request")
        return None
    return workload.target


@dataclass
class Benchmarking(Stage):
    series: Sequence[_Series]
    workload: Workload
    observations: Observations
    calls: Sequence[MeasurementCall] = ()
    # The position of the series that is being measured.
    current: int = 0
    role = "serve"

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        for call, (__, reply) in zip(self.calls, answers):
            news, series = measuring.news_of(reply), self.series[self.current]
            if not news["is_over"]:
                return replace(self, calls=[call.again()])
            row = series.take_in(call.request["measurement"]["load"]["concurrency"], news)
            if row:
                context.say(report.progress(series.subject.service, row, self._position(series)))
        for position, series in list(enumerate(self.series))[self.current :]:
            load = series.next_load(self.workload)
            if load:
                return replace(self, calls=[series.call_for(load, self.workload)], current=position)
        return self._end(context)

    def steps_ahead(self) -> int:
        return max(self._rows_left(), 1)

    def _rows_left(self) -> int:
        """Of the services without a target. How long a search takes is not known."""
        fixed = (series for series in self.series if not series.target and not series.has_failed)
        return sum(len(self.workload.concurrency) - len(series.rows) for series in fixed)

    def _position(self, series: _Series) -> str:
        if series.target:
            return f"point {len(series.rows)} of at most {capacity.MOST_POINTS}"
        return f"{counted(self._rows_left(), 'row')} left"

    def _end(self, context: StageContext) -> End:
        situation = Situation(context.read_inventory(), self.observations)
        work, settings = decide(situation), situation.settings
        earlier = report.read_earlier(settings, Findings())
        results = []
        for series in self.series:
            findings = situation.findings.about(series.subject.service)
            for problem in series.problems:
                tell = findings.refuse if series.has_failed and problem == series.problems[-1] else findings.warning
                tell("benchmark.failed", problem, "see that the tokens fit the context, or lower the concurrency")
            if series.rows:
                results.append(self._result_of(series, situation, earlier))
                results[-1].report_doubts(findings)
        work.remarks.benchmarks = results
        text = report.as_file(results, self.workload)
        unwritten = settings.benchmark_file and write_output("ascend_benchmark_file", settings.benchmark_file, text)
        page = settings.report_file and page_of("benchmark", situation, work.remarks)
        unwritten = unwritten or (page and write_output("ascend_report_file", settings.report_file or "", page))
        summary = report.render(results, situation.findings)
        return measuring.end_of(situation, context, summary, ["benchmark.failed"], unwritten or "")

    def _result_of(
        self, series: _Series, situation: Situation, earlier: report.Earlier | None
    ) -> report.BenchmarkResult:
        subject = series.subject
        service = situation.plan.inventory.services.get(subject.service)
        published = service.recipe.variant.published if service and service.recipe else {}
        return report.BenchmarkResult(
            service=subject.service,
            generates=subject.task == "generate",
            workload=self.workload,
            rows=sorted(series.rows, key=lambda row: row["concurrency"]) if series.target else series.rows,
            measured={"replicas": len(subject.replicas), "devices": subject.devices, "version": series.version},
            target=series.target,
            capacity=capacity.capacity_of(series.rows, self.workload.rate)
            if series.target and not series.has_failed
            else None,
            repeats_requests=series.own_sent > series.own_requests,
            earlier_file=earlier,
            published=report.published_figures(published, self.workload),
        )
