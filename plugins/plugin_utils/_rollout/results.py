"""Takes the hosts' results of one step into the records. A host that failed or is lost is a result like any other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from ...module_utils._findings import ERROR, WARNING, Finding
from ...module_utils._messages import OrderResult, OrdersResult, order_result
from ...module_utils._orders import Order
from .._planner.layout import ReplicaKey
from .._state.calls import NoAnswer
from .._state.runs import LOCKED_FIX
from . import failures
from .change import Kind
from .state import Record, Rollout, Sent, Status
from .steps import Phase, Step
from .verbs import verb_of

# How long an engine that is up may fail requests, or a host or member be out of reach, while we wait for it.
_DOUBT_SECONDS = 30
_UNWRITTEN_FIX = "mend that, and run deploy.yml: it writes what is missing, and restarts nothing"
_DRAINS = (Phase.DRAINING, Phase.CONFIGURING)


def take_in(state: Rollout, replies: Mapping[str, OrdersResult | NoAnswer], now: float) -> Rollout:
    by_record: dict[ReplicaKey, dict[int, OrderResult | None]] = defaultdict(dict)
    for host, sent in state.sent.items():
        reply = replies[host]
        results = (
            _without_answer(state, sent, reply) if isinstance(reply, NoAnswer) else _with_refusals(state, sent, reply)
        )
        state = _note_host(state, host, sent, reply, results, now)
        for (key, position), result in zip(sent.orders, results):
            by_record[key][position] = result
    return _take_all(state, by_record, now)


def fail_orders_for_lost_hosts(state: Rollout, ready: Iterable[ReplicaKey], now: float) -> Rollout:
    by_record: dict[ReplicaKey, dict[int, OrderResult | None]] = defaultdict(dict)
    for key in ready if state.lost else ():
        for position, (host, __) in enumerate(state.records[key].steps[0].orders):
            if host in state.lost:
                by_record[key][position] = order_result("failed", _silence(state.lost[host]))
    return _take_all(state, by_record, now) if by_record else state


def deadline(record: Record) -> float:
    """When the wait for the record's current step ends at the latest."""
    timeouts = (_timeout(order) for __, order in record.steps[0].orders)
    ends = (record.since or 0) + max(filter(None, timeouts), default=float("inf"))
    if record.doubt_since is not None:
        return min(ends, record.doubt_since + _DOUBT_SECONDS)
    return (record.since or 0) + record.task.drain_timeout if record.phase in _DRAINS else ends


def _timeout(order: Order) -> int | None:
    if order["action"] == "verify":
        return order["check"]["verify"]["timeout"]
    return order["timeout"] if order["action"] == "await replaced" else None


def _without_answer(state: Rollout, sent: Sent, silence: NoAnswer) -> list[OrderResult | None]:
    """A connection that breaks during a long wait gets another try. Any other order may have been half done."""
    records = [(state.records[key], position) for key, position in sent.orders]
    only_waits = all(r.last_seen and verb_of(r.steps[0].orders[at][1]).progress for r, at in records)
    return [order_result("doubtful" if only_waits else "failed", _silence(silence)) for __ in records]


def _with_refusals(state: Rollout, sent: Sent, reply: OrdersResult) -> list[OrderResult | None]:
    services = (state.records[key].task.service for key, __ in sent.orders)
    refusals = (reply["refused"].get(service) for service in services)
    return [order_result("failed", why) if why else result for why, result in zip(refusals, reply["results"])]


def _note_host(
    state: Rollout, host: str, sent: Sent, reply: OrdersResult | NoAnswer, results: list[OrderResult | None], now: float
) -> Rollout:
    """Notes which locks the host has now, whether it is lost, and which services another run has."""
    if isinstance(reply, NoAnswer):
        gets_another_try = any(result and result["state"] == "doubtful" for result in results)
        is_lost = not gets_another_try and (reply.unreachable or not sent.orders)
        return replace(state, lost={**state.lost, host: reply}) if is_lost else state
    waiting = (key for (key, __), result in zip(sent.orders, results) if result and result["state"] == "waiting")
    kept = {*sent.keep_locked, *(state.records[key].task.service for key in waiting)} - reply["refused"].keys()
    locked = {**state.locked, host: dict.fromkeys(kept, now)}
    refusals = (Finding(ERROR, "run.held", service, (), why, LOCKED_FIX) for service, why in reply["refused"].items())
    unwritten = (Finding(ERROR, "state.damaged", None, (host,), why, _UNWRITTEN_FIX) for why in reply["unwritten"])
    return replace(
        state,
        locked={name: services for name, services in locked.items() if services},
        stopped=state.stopped.union(reply["refused"]),
        findings=list(dict.fromkeys([*state.findings, *refusals, *unwritten])),
    )


def _take_all(state: Rollout, by_record: Mapping[ReplicaKey, Mapping[int, OrderResult | None]], now: float) -> Rollout:
    records, baselines, warnings = dict(state.records), dict(state.baselines), list[Finding]()
    for key, results in by_record.items():
        change = records[key].change
        baseline = next((result["baseline"] for result in results.values() if result and result["baseline"]), None)
        if change and baseline:
            baselines[change.audience] = baseline
        records[key] = _take(state, records[key], results, now, warnings)
    failed = {records[key].task.service for key in by_record if records[key].failures}
    stopped = state.stopped.union(name for name in failed if state.services[name].stops_on_failure)
    # Each host is compared with the plan once: after that, this run has changed it.
    observed = (
        {host: seen for host, seen in state.observed.items() if host not in state.sent}
        if state.sent
        else state.observed
    )
    return replace(
        state,
        records=records,
        stopped=stopped,
        baselines=baselines,
        observed=observed,
        sent={},
        findings=[*state.findings, *warnings],
    )


def _take(
    state: Rollout, record: Record, results: Mapping[int, OrderResult | None], now: float, warnings: list[Finding]
) -> Record:
    step = record.steps[0]
    tried = [(host, order, result) for at, (host, order) in enumerate(step.orders) if (result := results.get(at))]
    again = [entry for entry in tried if entry[0] not in record.retried and _gets_a_second_try(state, *entry)]
    record = replace(record, retried=record.retried.union(host for host, *__ in again))
    tried = [entry for entry in tried if entry not in again]
    unsettled = {host: str(r["state"]) for host, __, r in tried if r["state"] in ("waiting", "doubtful")}
    # An engine that compiles leaves requests unanswered for minutes, so a second look has only its own time limit.
    is_doubtful = "doubtful" in unsettled.values() and step.phase is not Phase.CHECKING
    doubt_since = (now if record.doubt_since is None else record.doubt_since) if is_doubtful else None
    record = _with_news(replace(record, last_seen=unsettled, doubt_since=doubt_since), tried)
    errors = [(host, order, result["detail"]) for host, order, result in tried if result["state"] == "failed"]
    ended = [(host, order) for host, order, result in tried if result["state"] in ("done", "failed")]
    if unsettled and now >= deadline(record):
        for host, order, result in (entry for entry in tried if entry[2]["state"] in ("waiting", "doubtful")):
            if result["state"] == "waiting" and record.phase in _DRAINS and not is_doubtful:
                warnings.append(_drain_was_cut(record))
            elif (problem := _why_given_up(record, order, result, now)) is not None:
                errors.append((host, order, problem))
            else:
                continue
            ended.append((host, order))
    left = [entry for entry in step.orders if entry not in ended]
    record = replace(record, steps=[Step(step.phase, left), *record.steps[1:]])
    if (errors or not left) and record.since is not None:
        spent = record.seconds.get(step.phase, 0) + now - record.since
        record = replace(record, seconds={**record.seconds, step.phase: spent})
    errors = [(host, order, why) for host, order, why in errors if not verb_of(order).may_fail]
    if step.phase is Phase.CHECKING and not left and not errors:
        return record.at([], Status.SPARED)
    record = failures.react(state, record, errors) if errors else record
    is_step_done = record.steps and record.steps[0].orders is left and not left
    return record.at(record.steps[1:]) if is_step_done else record


def _gets_a_second_try(state: Rollout, host: str, order: Order, result: OrderResult) -> bool:
    return result["state"] == "failed" and verb_of(order).gets_a_second_try and host not in state.lost


def _with_news(record: Record, tried: list[tuple[str, Order, OrderResult]]) -> Record:
    done = [(host, order, result) for host, order, result in tried if result["state"] == "done"]
    logs = {host: result["logs"] for host, __, result in done if result["logs"]}
    answers = (result["detail"] for __, order, result in done if verb_of(order).tells)
    notes = (result["detail"] for __, order, result in done if order["action"] == "read ahead")
    return replace(
        record,
        reading_note=next(filter(None, notes), record.reading_note),
        has_left=record.has_left or any(verb_of(entry[1]).ends_the_old for entry in done),
        differences=record.differences or next((result["changes"] for *__, result in done if result["changes"]), ()),
        verdict=next((result["detail"] for __, order, result in done if order["action"] == "judge"), record.verdict),
        answer=next(filter(None, answers), record.answer),
        failures=failures.with_cause(record.failures, logs) if logs else record.failures,
    )


def _why_given_up(record: Record, order: Order, result: OrderResult, now: float) -> str | None:
    if (timeout := _timeout(order)) and now - (record.since or 0) >= timeout:
        return f"no answer within verify.timeout of {timeout} s; last seen: {result['detail']}"
    has_lasted = record.doubt_since is not None and now - record.doubt_since >= _DOUBT_SECONDS
    return result["detail"] if result["state"] == "doubtful" and has_lasted else None


def _drain_was_cut(record: Record) -> Finding:
    task = record.task
    if task.kind is Kind.CONFIGURE:
        message = f"the container that {task.name} had before still has requests, and is left to finish them"
        return Finding(WARNING, "rollout.drain_timeout", task.service, (), message, "the next deploy.yml removes it")
    message = f"{task.name} still had requests after drain_timeout ({task.drain_timeout} s), and they were cut"
    return Finding(WARNING, "rollout.drain_timeout", task.service, (), message, "raise rollout.drain_timeout")


def _silence(silence: NoAnswer) -> str:
    return f"the host {'cannot be reached' if silence.unreachable else 'failed'}: {silence.reason}"
