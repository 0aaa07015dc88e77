"""The job of evaluate.yml: deals the questions out to the servers of each selected service, and adds up the answers."""

from __future__ import annotations

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._load.messages import OWN_REQUESTS, Questioning, parsers_in
from .._inventory import requests_file
from .._inventory.workload import Questionnaire
from .._reports import evaluate as report
from .._reports.files import write_output
from .._state.observations import Observations
from .._state.situation import Situation
from . import measuring
from .measuring import AskedServer, MeasurementCall, OwnShare, Subject
from .stage import Answers, End, Stage, StageContext
from .work import Work

_SEEDS = 1_000_000


@dataclass(frozen=True)
class _ServerQuestions:
    """The questions for one server."""

    service: str
    place: AskedServer
    call: MeasurementCall


def decide(situation: Situation) -> Work:
    asked = situation.settings.evaluate
    own = measuring.own_requests("ascend_evaluate", asked.requests_file, situation.findings)
    seed = secrets.randbelow(_SEEDS) if asked.seed is None else asked.seed
    shares, results = list[_ServerQuestions](), {}
    for subject in measuring.subjects(situation, "evaluate.failed"):
        suited = len(requests_file.for_task(own, subject.task))
        service = situation.plan.inventory.services[subject.service]
        parsers = parsers_in(str([part.options for part in service.parts])) if service else []
        shares += _shares_of(subject, asked, seed, suited, parsers)
        results[subject.service] = report.ServiceAnswers(subject.service, seed)
        if own and not suited:
            results[subject.service].leave_out(OWN_REQUESTS, f"requests_file has none for the task {subject.task}")
    return Work(measuring=Evaluating(shares, results, situation.observations) if shares else None)


def _shares_of(
    subject: Subject, asked: Questionnaire, seed: int, own_requests: int, parsers: list[str]
) -> Iterator[_ServerQuestions]:
    """Each server is asked on its own host, so a failure names its replica, and a lost host costs only its share."""
    servers = len(subject.places)
    for number, place in enumerate(subject.places):
        samples, positions = len(range(number, asked.samples, servers)), range(number, own_requests, servers)
        own = OwnShare(asked.requests_file, subject.task, positions) if asked.requests_file and positions else None
        questioning: Questioning = {
            "checks": list(asked.checks),
            "samples": samples,
            "seed": f"{seed} {number}",
            "parsers": parsers,
            "concurrency": asked.concurrency,
            "input_tokens": asked.input_tokens,
        }
        order = measuring.new_measurement([place], own, asked.show_text)
        order["questioning"] = questioning
        if samples or own:
            call = MeasurementCall(place.host, {"measurement": order}, f"ask {place.replica}", own)
            yield _ServerQuestions(subject.service, place, call)


@dataclass
class Evaluating(Stage):
    # Those that are not over.
    shares: Sequence[_ServerQuestions]
    # By service.
    results: dict[str, report.ServiceAnswers]
    observations: Observations
    calls: Sequence[MeasurementCall] = ()
    # Each share that gave no result, and why.
    failures: list[tuple[_ServerQuestions, str]] = field(default_factory=list)
    role = "serve"

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        left = [] if answers else list(self.shares)
        for share, (__, reply) in zip(self.shares, answers):
            news = measuring.news_of(reply)
            if not news["is_over"]:
                left.append(replace(share, call=share.call.again()))
            elif news["evaluation"]:
                self.results[share.service].add(share.place.replica, share.place.host, news["evaluation"])
            else:
                self.failures.append((share, news["detail"]))
        return replace(self, shares=left, calls=[share.call for share in left]) if left else self._end(context)

    def _end(self, context: StageContext) -> End:
        situation = Situation(context.read_inventory(), self.observations)
        decide(situation)  # For the findings about the services that were not asked.
        findings, path = situation.findings, situation.settings.evaluate_file
        for share, why in self.failures:
            message = f"{share.place.replica} could not be asked: {why}"
            findings.about(share.service, [share.place.host]).refuse("evaluate.failed", message, "run status.yml")
        results = [result for result in self.results.values() if result.was_asked]
        for result in results:
            result.report_failures(findings.about(result.service))
        unwritten = write_output("ascend_evaluate_file", path, report.as_file(results)) if path else ""
        summary = report.render(results, findings)
        return measuring.end_of(situation, context, summary, ["evaluate.failed", "evaluate.errors"], unwritten)
