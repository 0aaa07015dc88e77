"""The stage that runs the rollout machine, and the call that carries its orders to a host."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...module_utils._findings import Finding
from ...module_utils._messages import Orders, OrdersResult
from ...module_utils._orders import Order
from .._reports import summary
from .._rollout import dispatch, machine, results, start
from .._rollout.state import Record, Rollout, Status
from .._rollout.steps import Phase
from .._rollout.verbs import verb_of
from .._state import runs
from .._state.calls import Call, CallContext, NoAnswer, Reply
from .._state.questions import KEEPERS
from .._words import listed
from .jobs import Decision
from .stage import Answers, End, Stage, StageContext

# Where the hosts of a step have to take turns, this is about how long it takes to ask them all.
_ROUND_SECONDS = 40
_PROGRESS_SECONDS = 30
_LEADERS_WEIGHT = 4


@dataclass
class RollingOut(Stage):
    state: Rollout
    plan: summary.PlanSummary
    # By change, the wave in which it is expected to begin.
    waves: Mapping[tuple[str, tuple[str, ...]], int]
    more_hosts: Sequence[str]
    calls: Sequence[Call] = ()
    role: str = "gateway"
    # While the role `gateway` runs alone: the rest of the rollout, which is left for the role `serve`.
    rest: Rollout | None = None

    @classmethod
    def of(cls, decision: Decision, context: StageContext, shown: Collection[Finding] = ()) -> RollingOut:
        work = decision.work
        state = start.start(decision.situation, work.agenda, context.lock)
        waves = {change.key: number for number, wave in enumerate(work.waves) for change in wave}
        plan = summary.of_plan(decision.situation, work.remarks, decision.deferred, shown)
        return cls(state, plan, waves, _hosts_ahead(state, waves))

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        if not answers and not context.reaches("serve"):
            first, rest = start.gateways_first(self.state)
            return replace(self, state=first, rest=rest)._step({}, context)
        replies = {call.host: reply if isinstance(reply, NoAnswer) else reply["orders"] for call, reply in answers}
        return self._step(replies, context)

    def steps_ahead(self) -> int:
        """Each wave takes a step, and one more where it is drained first."""
        waves: dict[str, set[int]] = {}
        for key, record in self.state.records.items():
            if record.status is Status.WAITING and key in self.waves:
                waves.setdefault(record.task.service, set()).add(self.waves[key])
        begun = max(len(record.steps) for record in self.state.records.values()) if self.state.records else 0
        per_wave = {
            name: 2 if rules.gateways and rules.stops_on_failure else 1 for name, rules in self.state.services.items()
        }
        return max(begun + max((len(waves[name]) * per_wave[name] for name in waves), default=0), 1)

    def _step(self, replies: Mapping[str, OrdersResult | NoAnswer], context: StageContext) -> Stage:
        run_machine = start.check_mode_step if context.check_mode else machine.advance
        state, orders = run_machine(self.state, replies, context.now)
        for key, record in state.records.items():
            if _has_new_failure(self.state.records[key], record):
                context.say(summary.of_failure(record))
        if not context.check_mode and (progress := summary.of_progress(self.state, state)):
            context.say(progress)
        if orders:
            calls = _calls(state, orders, context.now)
            return replace(self, state=state, calls=calls, more_hosts=_hosts_ahead(state, self.waves))
        text, errors, findings = summary.of_rollout(self.plan, state, context.check_mode)
        if self.rest and not any(record.failures for record in state.records.values()):
            return replace(self, state=self.rest, rest=None, calls=(), role="serve")
        context.publish(self.plan.endpoints, findings)
        return End(text, errors, [host for host, silence in state.lost.items() if silence.unreachable], role=self.role)


def hosts_to_work_on(decision: Decision) -> list[str]:
    """The gateways, the hosts of the replicas that change, and those that keep their locks."""
    agenda, situation = decision.work.agenda, decision.situation
    services = dict.fromkeys(change.service for change in agenda.changes)
    return [
        *(host for name in services for host in agenda.gateways.get(name, ())),
        *(host for change in agenda.changes for host in change.key[1]),
        *(host for name in services for host in situation.lock_hosts(name)[:KEEPERS]),
    ]


def _hosts_ahead(state: Rollout, waves: Mapping[tuple[str, tuple[str, ...]], int]) -> list[str]:
    """Every change needs the gateways and the keepers of its service's lock, so those come first."""
    left = [record.task for record in state.records.values() if not record.is_finished]
    left.sort(key=lambda task: waves.get(task.key, 0))
    services = dict.fromkeys(task.service for task in left)
    shared = (host for name in services for host in (*state.services[name].gateways, *state.lock_hosts(name)))
    own = (host for task in left for host in task.key[1])
    return [host for host in dict.fromkeys([*shared, *own]) if host not in state.lost]


def _has_new_failure(before: Record, after: Record) -> bool:
    """A failure is told once the logs of the members have been collected."""
    is_news = len(after.failures) > len(before.failures) or before.phase is Phase.ABANDONING
    return is_news and after.phase is not Phase.ABANDONING


class _AwaitedOrder(NamedTuple):
    """An order whose result is awaited."""

    # Such as "qwen-npu-01-0: loading".
    what: str
    since: float
    # What its last result said, or None if this is the first time.
    state: str | None


@dataclass(frozen=True)
class RolloutCall(Call):
    """While the whole step only waits, each call is repeated until some host has news. That keeps the output short."""

    waits: Sequence[_AwaitedOrder | None]
    repeat_until: float
    # Whether it starts a replica's leader, and so waits for the replica to load.
    leads: bool

    @property
    def weight(self) -> int:
        return _LEADERS_WEIGHT if self.leads else 1

    def run(self, connection: CallContext) -> Reply:
        orders = self.request["orders"].copy()
        orders["wait_seconds"] = min(orders["wait_seconds"], _ROUND_SECONDS / connection.rounds)
        if any(order["action"] in ("stage", "start") for order in orders["orders"]):
            orders["launcher"] = connection.launcher()
        turn = _ROUND_SECONDS / connection.rounds if orders["orders"] else 0
        until = self.repeat_until if connection.rounds == 1 else min(self.repeat_until, time.monotonic() + turn)
        while True:
            reply = _past_dead_locks(orders, connection)
            if isinstance(reply, NoAnswer) or self._has_news(reply["orders"], connection):
                connection.tell_the_others()
                return reply
            # A call that only keeps the lock need not be made often.
            pause = 0 if orders["orders"] else dispatch.RENEWAL_SECONDS / 2
            if connection.wait_for_news(min(pause, until - time.monotonic())) or time.monotonic() >= until:
                return reply

    def _has_news(self, reply: OrdersResult, connection: CallContext) -> bool:
        for wait, result in zip(self.waits, reply["results"]):
            if (
                wait
                and result
                and result["state"] in ("waiting", "doubtful")
                and connection.is_due(wait.what, _PROGRESS_SECONDS)
            ):
                detail = result["detail"] and f": {result['detail']}"
                connection.say(f"[{self.host}] {wait.what} after {time.monotonic() - wait.since:.0f} s{detail}")
        states = [result and result["state"] for result in reply["results"]]
        return bool(reply["refused"]) or states != [wait and wait.state for wait in self.waits]


def _past_dead_locks(orders: Orders, connection: CallContext) -> Reply:
    """On a host outside --limit, this run has not seen whether a lock there is that of a run which was killed."""
    reply = connection.request({"orders": orders})
    others = [] if isinstance(reply, NoAnswer) or orders["orders"] else reply["orders"]["other_locks"]
    dead = [lock["id"] for lock in others if runs.has_ended(lock)]
    return connection.request({"orders": {**orders, "dead_locks": dead}}) if dead else reply


def _calls(state: Rollout, orders: Mapping[str, Orders], now: float) -> list[Call]:
    records = {host: [state.records[key] for key, __ in state.sent[host].orders] for host in orders}
    active = [record for found in records.values() for record in found]
    ends = [results.deadline(record) if record.last_seen else 0 for record in active]
    # The step must end before a lock expires on a host that it does not call.
    idle = (locks for host, locks in state.locked.items() if host not in orders and host not in state.lost)
    ends += [renewed + dispatch.RENEWAL_SECONDS for locks in idle for renewed in locks.values()]
    calls = [
        RolloutCall(
            host,
            {"orders": step},
            _label(step, records[host]),
            [_wait(host, record, order, now) for record, order in zip(records[host], step["orders"])],
            min(ends) if active else 0,
            any(_leads(record, host) for record in records[host]),
        )
        for host, step in orders.items()
    ]
    # Where hosts take turns, followers go before the leaders that wait for them.
    return sorted(calls, key=lambda call: call.weight)


def _leads(record: Record, host: str) -> bool:
    return record.phase is Phase.STARTING and record.task.key[1][0] == host


def _wait(host: str, record: Record, order: Order, now: float) -> _AwaitedOrder | None:
    # An admission is sent again while it is doubtful, but a call that is lost may have done half of it.
    doing = "being admitted" if order["action"] == "admit" else verb_of(order).progress
    return (
        _AwaitedOrder(f"{record.task.name}: {doing}", record.since or now, record.last_seen.get(host))
        if doing
        else None
    )


def _label(step: Orders, records: Sequence[Record]) -> str:
    """Such as "stop and start qwen-npu-01-0"."""
    by_change: dict[str, dict[str, None]] = {}
    for order, record in zip(step["orders"], records):
        if verb_of(order).label != "wait for" or record.task.name not in by_change:
            by_change.setdefault(record.task.name, {})[verb_of(order).label] = None
    parts = [f"{listed(actions)} {name}" for name, actions in by_change.items()]
    return listed(parts, most=3) or ("lock" if step["keep_locked"] else "record" if step["history"] else "unlock")
