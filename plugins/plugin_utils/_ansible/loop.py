"""Drives a run's stages from Ansible's tasks: hands out each step's calls, and takes in the replies.

Ansible spends time on every host of a play at every task, even on one that skips it. So the playbooks do their work in
a play with a few hosts only, and those carry the calls for all others by delegation.
"""

from __future__ import annotations

import gc
import heapq
import math
import os
import time
from collections.abc import Mapping, Sequence
from typing import Any

from ansible import constants, context
from ansible.release import __version__

from .._engines import ENGINES
from .._inventory.snapshot import Snapshot, read_inventory
from .._jobs.planning import first_stage
from .._jobs.secrets import secrets_by_host
from .._jobs.stage import Context, End, Stage
from .._state.calls import Call, NoAnswer
from .._state.runs import new_lock
from . import awx, store
from .author import author_of
from .connection import as_opaque_text, say
from .ending import hosts_to_mark
from .variables import connection_of

# The variable in which the first task registers what must stay out of files.
PRIVATE = "__ascend_private"

_MOST_CALLS_IN_A_ROW = 4

Variables = Mapping[str, Any]


def begin(job: str, snapshot: Snapshot, task_vars: Variables) -> dict[str, object]:
    """Returns the content of PRIVATE."""
    snapshot.author = author_of(task_vars) if job in ("deploy", "rollback", "maintain", "driver") else {}
    inventory, hosts = (
        read_inventory(snapshot, ENGINES),
        [str.__str__(host) for host in task_vars["ansible_play_hosts"]],
    )
    store.Shelf[None]("").clear()
    run = store.Run(job, first_stage(job, inventory, hosts), hosts)
    store.LOCK.put(new_lock(inventory.settings.owner, os.getppid()))
    _hand_out(run, run.stage.calls, hosts, may_use_one_host=False)
    secrets = secrets_by_host(inventory) if run.stage.calls else {}
    return {"snapshot": snapshot.as_text(), "secrets": {host: as_opaque_text(own) for host, own in secrets.items()}}


def decide(until: str, for_next_play: bool, check_mode: bool, task_vars: Variables) -> dict[str, object]:
    """Takes the run one step further, but not past the role `until`."""
    # This is a short-lived fork. A garbage collection would walk, and so copy, all that Ansible knows of the fleet.
    gc.freeze()
    run = store.RUN.need()
    surroundings = Context(
        read_inventory=lambda: read_inventory(Snapshot.from_text(task_vars[PRIVATE]["snapshot"]), ENGINES),
        hosts=run.hosts,
        lock=store.LOCK.need(),
        check_mode=check_mode,
        until=until,
        now=time.monotonic(),
        say=say,
        connection_of=lambda host: connection_of(task_vars["hostvars"], host),
        ansible_version=__version__,
    )
    if run.awaits_replies:
        lost = NoAnswer("its task ended without a result; Ansible's own message about it says why")
        answers = [(call, store.REPLIES.get(number) or lost) for number, call in enumerate(run.stage.calls)]
        run.stage = run.stage.advance(answers, surroundings)
    while not run.stage.calls and not isinstance(run.stage, End) and surroundings.reaches(run.stage.role):
        run.stage = run.stage.advance([], surroundings)
    calls = run.stage.calls if surroundings.reaches(run.stage.role) else ()
    if isinstance(run.stage, End) and surroundings.reaches(run.stage.role) and store.END.get() is None:
        store.END.put(run.stage)
        store.MARKED.put(hosts_to_mark(run.stage, run.hosts, task_vars))
    in_play = [] if for_next_play or not calls else [str.__str__(host) for host in task_vars["ansible_play_hosts"]]
    _hand_out(run, calls, in_play or _carriers(run.stage, run.hosts))
    return awx.with_artifacts(run.job, surroundings.results)


def _forks() -> int:
    return int(context.CLIARGS.get("forks") or constants.DEFAULT_FORKS)


def _carriers(stage: Stage, hosts: Sequence[str]) -> list[str]:
    """The hosts for the next play: those with work, but no more than can work at once."""
    in_reach, wanted = set(hosts), dict.fromkeys([*stage.more_hosts, *(call.host for call in stage.calls)])
    return [host for host in wanted if host in in_reach][: _forks()] or list(hosts[:1])


def _hand_out(run: store.Run, calls: Sequence[Call], carriers: Sequence[str], may_use_one_host: bool = True) -> None:
    """A host of the play carries its own calls. Each other call goes to the host that has the fewest."""
    is_small = may_use_one_host and len(calls) <= _MOST_CALLS_IN_A_ROW and sum(not call.is_brief for call in calls) <= 1
    carried: dict[str, dict[int, Call]] = {host: {} for host in ([store.ANY_HOST] if is_small else carriers)}
    for number, call in enumerate(calls):
        if call.host in carried:
            carried[call.host][number] = call
    loads = sorted((len(own), position, host) for position, (host, own) in enumerate(carried.items()))
    for number, call in ((number, call) for number, call in enumerate(calls) if call.host not in carried):
        load, position, host = loads[0]
        heapq.heapreplace(loads, (load + 1, position, host))
        carried[host][number] = call
    for shelf in (store.CALLS, store.REPLIES, store.NEWS):
        shelf.clear()
    busy = {host: dict(sorted(own.items())) for host, own in carried.items() if own}
    for host, own in busy.items():
        store.CALLS.put(own, host)
    run.awaits_replies, run.steps_taken = bool(calls), run.steps_taken + bool(calls)
    # The loop is a recursion, and Ansible slows down with its depth. So each level takes several steps.
    steps = min(run.stage.steps_ahead(), 16 + run.steps_taken // 8) + run.steps_taken // 32 if calls else 0
    rounds = max(map(len, busy.values()), default=1) * math.ceil(len(busy) / _forks() or 1)
    store.STEP.put(store.Step(steps, carriers if calls else (), rounds, is_small))
    store.RUN.put(run)
