"""Takes many steps within one task, so that Ansible's output and time do not grow with the number of steps.

Ansible gives a worker a connection to one host. A *crew* is one worker for each of some hosts, all at work at once.
Each worker makes the calls to its host, and the worker that finishes a step last decides the next step. The crew is
dismissed when a step needs a host that it lacks. The playbook's loop then goes on, so a dismissal never loses work.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping

from .._state import runs
from .._state.calls import Call, Reply
from . import store

# By host, its calls by number.
CallsByHost = Mapping[str, dict[int, Call]]

# A worker that has not begun by then may never begin, or only when another worker has ended.
_ARRIVAL_SECONDS = 30
_POLL_SECONDS = 0.05


def muster(calls: CallsByHost) -> None:
    """Prepares the first step of a new crew."""
    for shelf in (store.OPEN_CALLS, store.ARRIVED, store.DISMISSED):
        shelf.clear()
    _assign(calls)


def work(host: str, hosts: list[str], make: Callable[[Call], Reply], decide: Callable[[], CallsByHost]) -> None:
    """Is the worker for `host` in the crew of `hosts`. `decide` gives no calls where the crew is to end."""
    store.ARRIVED.put(True, host)
    lock, deadline = store.LOCK.need(), time.monotonic() + _ARRIVAL_SECONDS

    def is_broken() -> bool:
        # A worker outlives a controller that is killed, and must not go on with the run.
        return runs.has_ended(lock) or (time.monotonic() > deadline and store.ARRIVED.keys(hosts) != hosts)

    try:
        while calls := _next_calls(host, is_broken):
            for number, call in calls.items():
                store.REPLIES.put(make(call), number)
            with store.exclusively():
                store.OPEN_CALLS.remove(host)
                if not (store.OPEN_CALLS.keys(hosts) or store.DISMISSED.has() or is_broken()):
                    _assign(decide())
    finally:
        store.DISMISSED.put(True)


def _assign(calls: CallsByHost) -> None:
    for host, own in calls.items():
        store.OPEN_CALLS.put(own, host)
    if not calls:
        store.DISMISSED.put(True)


def _next_calls(host: str, is_broken: Callable[[], bool]) -> dict[int, Call] | None:
    """A worker makes the calls that it was given even after a dismissal, since their replies are awaited."""
    while not (store.OPEN_CALLS.has(host) or store.DISMISSED.has() or is_broken()):
        time.sleep(_POLL_SECONDS)
    with store.exclusively():
        calls = store.OPEN_CALLS.get(host)
        if calls is None:
            store.DISMISSED.put(True)
        return calls
