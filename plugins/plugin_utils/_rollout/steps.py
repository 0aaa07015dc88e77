"""The steps that a change goes through, forward and back. A step ends when all of its orders are done.

forward   stage -> read ahead -> drain -> measure -> stop -> start and verify -> judge -> join the routers -> admit
removal   drain -> stop -> (the replicas that take its devices serve) -> remove
put back  (it failed before anything left)      admit the old replica again
go back   (what came in its place failed)       abandon -> start and verify the last good generation -> admit

Only a change with a gate is judged, and only a prefill or decode replica with a gate joins in a step of its own.
A container of `replaces` is stopped in the step `stop`. Going back starts it again.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import Enum
from typing import Literal, NamedTuple, cast
from urllib.parse import urlsplit

from ...module_utils._orders import Check, Order
from .._inventory.service import SIDES
from .._state.history import key_text
from .change import Change, Generation, HostOrder, HostWork, Incoming, Task


class Phase(Enum):
    # A serving replica that has failed one request is asked again.
    CHECKING = "check"
    STAGING = "stage"
    READING = "read ahead"
    DRAINING = "drain"
    MEASURING = "measure"
    STOPPING = "stop"
    STARTING = "start"
    JUDGING = "judge"
    JOINING = "join"
    ADMITTING = "admit"
    REMOVING = "remove"
    ABANDONING = "abandon"
    # The one step of a `HostWork`.
    CONFIGURING = "configure"


# After these, a replica is known to be good.
PROVING = (Phase.STARTING, Phase.JUDGING, Phase.JOINING)


class Step(NamedTuple):
    phase: Phase
    orders: Sequence[HostOrder]


def before_beginning(task: Task) -> list[Step]:
    """The steps that wait for no budget, since they take nothing away."""
    looks: list[HostOrder] = []
    if isinstance(task, Change) and task.second_look and task.old:
        looks = _verify(task, task.old.generation, task.second_look)
    return _without_empty(Step(Phase.CHECKING, looks), Step(Phase.STAGING, task.prepare))


def forward(task: Task, gateways: Sequence[str], is_needed: bool, keeps_the_old: bool) -> list[Step]:
    """`is_needed` says that another change waits for the task's devices; `keeps_the_old` that it may be undone."""
    if isinstance(task, HostWork):
        return [Step(Phase.CONFIGURING, task.orders)]
    change = cast(Change, task)
    leaving = dict(change.old.leaving) if change.old else {}
    measure: list[HostOrder] = []
    if change.measurement:
        host, member, gate = change.measurement
        measure = [(host, {"service": change.service, "action": "measure", "member": member, "gate": gate})]
    first = [Step(Phase.DRAINING, _drain(change, gateways)), Step(Phase.MEASURING, measure)]
    if change.measurement and change.measurement.gate["routing"]:
        first.reverse()  # It is measured through the service's router, which may have no other replica to ask.
    if change.new is None:
        if not is_needed:
            return _without_empty(*first, Step(Phase.STOPPING, _leave(change, leaving.items())))
        # Its files stay until what takes its devices serves, so that it can come back.
        later = [(host, how) for host, how in leaving.items() if how == "remove"]
        stop = _leave(change, ((host, "discard" if how == "remove" else how) for host, how in leaving.items()))
        return [*_without_empty(*first, Step(Phase.STOPPING, stop)), Step(Phase.REMOVING, _leave(change, later))]
    new = change.new.generation
    stop = [*_leave(change, leaving.items()), *_for_replaced(change, "stop replaced")]
    start, judge, join = _prove(change, change.new)
    # A member of the same generation would join the old members on the other hosts, so those must all go first.
    could_rejoin = change.old is not None and change.old.generation.id == new.id and len(new.members) > 1
    if not (is_needed or change.needs or could_rejoin or change.replaced):
        stop, start = [], [*stop, *start]
    # A replica that takes over another replica's container name also takes over its stored generations.
    has_older = bool(change.old or change.fallback or change.needs or change.replaced)
    displaced = [key_text(change.new.predecessor)] if change.new.predecessor and change.new.predecessor_is_dead else []
    admit = [*_admit(change, new, gateways, displaced), *_for_replaced(change, "forget replaced")]
    admit += for_members(change, new, "tidy") if has_older and not keeps_the_old else []
    ahead = _without_empty(
        # Changes that need each other begin together, and one would be down while another still reads.
        Step(Phase.READING, () if is_needed or change.needs else change.reads_ahead),
        *first,
        Step(Phase.STOPPING, stop),
        Step(Phase.STARTING, start),
        Step(Phase.JUDGING, judge),
        Step(Phase.JOINING, join),
    )
    # Even with nothing to admit, a change waits there for the verdicts of the changes that it needs.
    return [*ahead, Step(Phase.ADMITTING, admit)] if admit or change.needs else ahead


def put_back(change: Change, gateways: Sequence[str]) -> list[Step]:
    """Undoes the drain. A gateway admits the replica only if it does still serve."""
    if not change.old or not change.old.was_in_rotation:
        return []
    resume = for_members(change, change.old.generation, "resume") if change.old.drains_at_routers else []
    return _without_empty(Step(Phase.ADMITTING, [*resume, *_admit(change, change.old.generation, gateways)]))


def abandon(change: Change, failed: Generation) -> list[Step]:
    return [Step(Phase.ABANDONING, for_members(change, failed, "abandon"))]


def go_back(change: Change, fallback: Generation, gateways: Sequence[str]) -> list[Step]:
    # The failed container may belong to another runtime, where the start would not find it.
    failed = change.new.generation.members if change.new else {}
    elsewhere = {host: own for host, own in failed.items() if own["runtime"] != fallback.members[host]["runtime"]}
    discard = for_members(change, fallback._replace(members=elsewhere), "discard")
    start = [*discard, *_start(change, fallback), *_verify(change, fallback, fallback.check)]
    admit = [*_admit(change, fallback, gateways), *for_members(change, fallback, "tidy")]
    return [Step(Phase.STARTING, start), Step(Phase.ADMITTING, admit)]


def restore(change: Change, failed: Generation) -> list[Step]:
    """Starts the replaced containers again. If they are what is to serve, it waits until they listen for clients."""
    orders = _for_replaced(change, "start replaced")
    ports = {urlsplit(server["url"]).port for server in failed.route["servers"]} if failed.route else set()
    for host, old in change.replaced if change.replaces_an_engine and not change.fallback else ():
        if old["was_active"]:
            order: Order = {
                "service": change.service,
                "action": "await replaced",
                "member": failed.members[host],
                "replaced": {**old, "ports": [port for port in old["ports"] if port in ports]},
                "timeout": failed.check["verify"]["timeout"],
            }
            orders.append((host, order))
    return _without_empty(Step(Phase.STARTING, orders))


def for_members(
    task: Task,
    generation: Generation,
    action: Literal["drain", "resume", "discard", "abandon", "tidy", "forget secrets"],
) -> list[HostOrder]:
    members = generation.members.items()
    return [(host, cast(Order, {"service": task.service, "action": action, "member": own})) for host, own in members]


def _drain(change: Change, gateways: Sequence[str]) -> list[HostOrder]:
    if change.old and change.old.drains_at_routers:
        return for_members(change, change.old.generation, "drain")
    route = change.old.generation.route if change.old else None
    return [(host, {"service": change.service, "action": "take out", "route": route}) for host in gateways if route]


def _leave(change: Change, by_host: Iterable[tuple[str, str]]) -> list[HostOrder]:
    members = change.old.generation.members if change.old else {}
    return [
        (host, cast(Order, {"service": change.service, "action": how, "member": members[host]}))
        for host, how in by_host
    ]


def _prove(change: Change, new: Incoming) -> tuple[list[HostOrder], list[HostOrder], list[HostOrder]]:
    """The orders to start, to judge and to join. The leader is not marked as verified until it has passed the gate."""
    generation, leader = new.generation, change.key[1][0]
    start = _start(change, generation) if new.starts else []
    # A run that was killed may have held the replica back. A start ends that by itself.
    release = for_members(change, generation, "resume") if change.role in SIDES and not new.starts else []
    if new.gate is None:
        return [*start, *release, *_verify(change, generation, generation.check)], [], []
    check, join = generation.check.copy(), []
    routing = new.gate["routing"]
    is_asked_with_clients = routing is not None and routing["private"] is None
    # The routers would send it clients' requests as soon as it answers.
    if check.get("can_be_held_back") and not is_asked_with_clients:
        check.pop("through", None)
        check["is_held_back"], release = True, []
        join = [*for_members(change, generation, "resume"), *_verify(change, generation, generation.check)]
    verify = [
        (host, cast(Order, {**order, "check": {**check, "awaits_gate": host == leader}}))
        for host, order in _verify(change, generation, check)
    ]
    member = generation.members[leader]
    judge: Order = {"service": change.service, "action": "judge", "member": member, "gate": new.gate, "baseline": None}
    return [*start, *release, *verify], [(leader, judge)], join


def _start(change: Change, generation: Generation) -> list[HostOrder]:
    return [
        (host, {"service": change.service, "action": "start", "member": member, "baseline": None})
        for host, member in generation.members.items()
    ]


def _verify(change: Change, generation: Generation, check: Check) -> list[HostOrder]:
    return [
        (host, {"service": change.service, "action": "verify", "member": member, "check": check})
        for host, member in generation.members.items()
    ]


def _admit(
    change: Change, generation: Generation, gateways: Sequence[str], displaces: Sequence[str] = ()
) -> list[HostOrder]:
    if generation.route is None:
        return []
    order: Order = {
        "service": change.service,
        "action": "admit",
        "route": generation.route,
        "generation": generation.id,
        "displaces": list(displaces),
    }
    return [(host, order) for host in gateways]


def _for_replaced(
    change: Change, action: Literal["stop replaced", "start replaced", "forget replaced"]
) -> list[HostOrder]:
    members = change.new.generation.members if change.new else {}
    return [
        (host, {"service": change.service, "action": action, "member": members[host], "replaced": old})
        for host, old in change.replaced
    ]


def _without_empty(*steps: Step) -> list[Step]:
    return [step for step in steps if step.orders]
