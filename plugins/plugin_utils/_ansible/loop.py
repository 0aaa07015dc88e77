"""Drives a run's stages from Ansible's tasks: hands out each step's calls, and takes in the replies.

Ansible spends time on every host of a play at every task, even on one that skips it. So the playbooks do their work in
a play with a few hosts only, and those carry the calls for all others by delegation. Where the play has a host for
each host that a step calls, they stay in one task as a crew.
"""

from __future__ import annotations

import gc
import heapq
import math
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from ansible import constants, context
from ansible.plugins.action import ActionBase
from ansible.release import __version__
from ansible.utils.display import Display

from .._engines import ENGINES
from .._inventory.snapshot import Snapshot, read_inventory
from .._jobs.planning import first_stage
from .._jobs.secrets import secrets_by_host
from .._jobs.stage import End, Stage, StageContext
from .._printing import printable
from .._reports.monitoring import MonitoringFiles
from .._state.calls import Call, NoAnswer
from .._state.runs import has_ended, new_lock
from .._words import listed
from . import awx, crew, store
from .author import author_of
from .connection import TaskConnection, as_opaque_text, say
from .ending import hosts_at_work, hosts_to_mark
from .variables import connection_of

# The variable in which the first task registers what must stay out of files.
PRIVATE = "__ascend_private"

# The loop is a recursion, and Ansible slows down with its depth. So a level takes more steps as the run goes on: one
# more for every so many tasks, as far as the stage expects to need them, and a few more in any case.
_TASKS_PER_EXPECTED_STEP, _TASKS_PER_SPARE_STEP = 4, 32
# A decision makes many objects and little garbage. Python's own figure is 700.
_OBJECTS_PER_COLLECTION = 100_000
# Their play keeps the whole fleet for the operator's tasks. Between the turns, only the carriers enter the loop.
_JOBS_WITH_TURNS = ("maintain", "driver")

Variables = Mapping[str, Any]

# All our code is loaded by now. This keeps the garbage collector from walking it when ansible-playbook ends.
gc.freeze()


def begin(job: str, snapshot: Snapshot, task_vars: Variables) -> dict[str, object]:
    """Returns the content of PRIVATE."""
    snapshot.author = author_of(task_vars) if job in ("deploy", "rollback", *_JOBS_WITH_TURNS) else {}
    inventory, hosts = (
        read_inventory(snapshot, ENGINES),
        [str.__str__(host) for host in task_vars["ansible_play_hosts"]],
    )
    store.FileMap[None]("").clear()
    run = store.Run(job, hosts)
    run.move_to(first_stage(job, inventory, hosts))
    store.RUN_HOST.put(hosts[0])
    store.LOCK.put(new_lock(inventory.settings.owner, os.getppid()))
    # Where only other hosts are called, such as the gateways, the play's hosts are spared from skipping the task.
    is_elsewhere = {call.host for call in run.outlook.calls}.isdisjoint(hosts)
    _hand_out(run, run.outlook.calls, hosts[:1] if is_elsewhere else hosts)
    secrets = secrets_by_host(inventory) if run.outlook.calls else {}
    return {"snapshot": snapshot.as_text(), "secrets": {host: as_opaque_text(own) for host, own in secrets.items()}}


def decide(until: str, for_next_play: bool, task: Any, task_vars: Variables) -> dict[str, object]:
    """Takes the run one step further, but not past the role `until`, and hands the calls out for the next task."""
    run, calls = _advance(until, bool(task.check_mode), task_vars)
    if not calls:
        carriers = []
    elif for_next_play:
        carriers = _carriers(run.outlook, run.hosts, task_vars)
    else:
        carriers = hosts_at_work(task_vars)
        if run.job in _JOBS_WITH_TURNS:
            carriers = carriers[: _forks()]
    room = min(len(carriers), _forks(), task.throttle or _forks())
    results = _take_results(run)
    _hand_out(run, calls, carriers, _crew_for(run.outlook, room) if calls else (), until)
    return results


def carry(action: ActionBase, position: int, task_vars: dict[str, Any]) -> dict[str, Any]:
    """Does one errand of a host of the play, and returns the task's result."""
    _spare_the_parents_memory()
    carrier, step = task_vars["inventory_hostname"], store.STEP.need()
    errand = store.ERRANDS.need(carrier)[position]
    connection = TaskConnection(action, task_vars, _private(task_vars)["secrets"].get(errand.host))

    def decide_for_the_crew() -> crew.CallsByHost:
        run, calls = _advance(step.until, connection.check_mode, task_vars)
        is_ours = {call.host for call in calls} <= set(step.crew)
        _begin_step(run, calls if is_ours else ())
        if not calls:
            connection.task_result.update(_take_results(run))
            store.STEP.put(replace(step, steps=0, is_at_turn=run.outlook.is_at_turn))
        store.RUN.put(run)
        return _by_host(calls) if is_ours else {}

    if errand.call:
        store.REPLIES.put(connection.make(errand.call), errand.number)
    else:
        crew.work(errand.host, list(step.crew), connection.make, decide_for_the_crew)
    if has_ended(store.LOCK.need()):
        os._exit(1)  # The controller was killed, and this worker would wait for ever to hand it a large result.
    if connection.task_result["changed"] and errand.host != carrier:
        store.CHANGED.put(True, errand.host)
    return connection.task_result


def _spare_the_parents_memory() -> None:
    """A task runs in a fork. A garbage collection would walk, and so copy, all that Ansible knows of the fleet."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)


def _private(task_vars: Variables) -> Any:
    """A gateway host that carries its own calls was not in the play that registered the variable."""
    if PRIVATE in task_vars:
        return task_vars[PRIVATE]
    return task_vars["hostvars"][store.RUN_HOST.need()][PRIVATE]


def _advance(until: str, check_mode: bool, task_vars: Variables) -> tuple[store.Run, Sequence[Call]]:
    """Takes in the replies that are awaited. Returns the run, and the calls that it is to make now."""
    _spare_the_parents_memory()
    run = store.RUN.need()
    surroundings = StageContext(
        read_inventory=lambda: read_inventory(Snapshot.from_text(_private(task_vars)["snapshot"]), ENGINES),
        hosts=run.hosts,
        lock=store.LOCK.need(),
        check_mode=check_mode,
        until=until,
        now=time.monotonic(),
        say=say,
        connection_of=lambda host: connection_of(task_vars["hostvars"], host),
        ansible_version=__version__,
        results=run.results,
    )
    # Otherwise the next calls are chosen already, as by a crew that lacked a worker for them.
    if run.awaits_replies or not run.outlook.calls:
        stage = _next_stage(run, surroundings)
        run.move_to(stage)
        if isinstance(stage, End) and surroundings.reaches(stage.role) and store.END.get() is None:
            store.END.put(stage)
            store.MARKED.put(hosts_to_mark(stage, run.hosts, task_vars))
    return run, run.outlook.calls if surroundings.reaches(run.outlook.role) else ()


def _next_stage(run: store.Run, surroundings: StageContext) -> Stage:
    stage = run.stage()
    if run.awaits_replies:
        lost = NoAnswer("its task ended without a result; Ansible's own message about it says why")
        answers = [(call, store.REPLIES.get(number) or lost) for number, call in enumerate(stage.calls)]
        stage = stage.advance(answers, surroundings)
    while not stage.calls and not isinstance(stage, End) and surroundings.reaches(stage.role):
        stage = stage.advance([], surroundings)
    return stage


def _take_results(run: store.Run) -> dict[str, object]:
    results, run.results = run.results, {}
    if "monitoring" in results:
        store.MONITORING.put(cast(MonitoringFiles, results["monitoring"]))
    return awx.with_artifacts(run.job, results)


def _forks() -> int:
    return int(context.CLIARGS.get("forks") or constants.DEFAULT_FORKS)


def _carriers(outlook: store.Outlook, hosts: Sequence[str], task_vars: Variables) -> list[str]:
    """The hosts for the next play: one for each host with work, but no more than can work at once."""
    wanted = dict.fromkeys([*outlook.more_hosts, *(call.host for call in outlook.calls)])
    # --limit would take a gateway host out of the play. Hosts without work then carry in its place.
    in_reach = (
        set(hosts) if task_vars.get("ansible_limit") else {*hosts, *task_vars["groups"].get("ascend_gateway", ())}
    )
    carriers = dict.fromkeys([*(host for host in wanted if host in in_reach), *hosts])
    return list(carriers)[: min(len(wanted), _forks())]


def _crew_for(outlook: store.Outlook, room: int) -> list[str]:
    """The hosts that the stage calls now, and then the next hosts. There is no crew if it calls too many now."""
    called = dict.fromkeys(call.host for call in outlook.calls)
    return list(dict.fromkeys([*called, *outlook.more_hosts]))[:room] if len(called) <= room else []


def _by_host(calls: Sequence[Call]) -> crew.CallsByHost:
    by_host: dict[str, dict[int, Call]] = {}
    for number, call in enumerate(calls):
        by_host.setdefault(call.host, {})[number] = call
    return by_host


def _begin_step(run: store.Run, calls: Sequence[Call]) -> None:
    store.REPLIES.clear()
    store.NEWS.clear()
    run.awaits_replies = bool(calls)
    if calls:
        Display().v(printable(f"Next step: {listed((f'[{call.host}] {call.label}' for call in calls), most=8)}"))


def _hand_out(
    run: store.Run, calls: Sequence[Call], carriers: Sequence[str], crew_hosts: Sequence[str] = (), until: str = "plan"
) -> None:
    """Prepares the next task that calls the hosts."""
    if crew_hosts:
        crew.muster(_by_host(calls))
        errands = [store.Errand(host, f"the steps on {host}") for host in crew_hosts]
    else:
        errands = [store.Errand(call.host, call.label, number, call) for number, call in enumerate(calls)]
    carried = _share_out(errands, carriers)
    store.ERRANDS.clear()
    for host, own in carried.items():
        store.ERRANDS.put(own, host)
    _begin_step(run, calls)
    run.tasks_taken += bool(calls)
    expected = min(run.outlook.steps_ahead, 1 + run.tasks_taken // _TASKS_PER_EXPECTED_STEP)
    steps = expected + run.tasks_taken // _TASKS_PER_SPARE_STEP if calls else 0
    rounds = max(map(len, carried.values()), default=1) * math.ceil(len(carried) / _forks() or 1)
    store.STEP.put(store.LoopState(steps, carriers if calls else (), rounds, crew_hosts, until, run.outlook.is_at_turn))
    store.RUN.put(run)


def _share_out(errands: Sequence[store.Errand], carriers: Sequence[str]) -> dict[str, list[store.Errand]]:
    """A host of the play carries its own errands. Each other errand goes to the host that has the least to do."""
    carried: dict[str, list[store.Errand]] = {host: [] for host in carriers}
    for errand in errands:
        if errand.host in carried:
            carried[errand.host].append(errand)
    weights = ((sum(errand.weight for errand in own), host) for host, own in carried.items())
    loads = sorted((weight, position, host) for position, (weight, host) in enumerate(weights))
    for errand in sorted((errand for errand in errands if errand.host not in carried), key=lambda own: -own.weight):
        load, position, host = loads[0]
        heapq.heapreplace(loads, (load + errand.weight, position, host))
        carried[host].append(errand)
    return {host: sorted(own, key=lambda errand: errand.number) for host, own in carried.items() if own}
