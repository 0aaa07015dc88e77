"""How many replicas of each service a run may take away, and what that costs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from .._words import listed
from . import waves
from .fleet import State
from .situation import Situation
from .waves import Change

_DOWN = (State.STOPPED, State.BROKEN, State.HEALING, State.CRASH_LOOP, State.NOT_ANSWERING)


def schedule(situation: Situation, changes: Sequence[Change]) -> list[list[Change]]:
    disrupted = dict.fromkeys(change.service for change in changes if change.disrupts)
    budgets = {service: _budget(situation, service, changes) for service in disrupted}
    result = waves.schedule(changes, budgets)
    _warn_of_downtime(situation, result)
    return result


def _budget(situation: Situation, name: str, changes: Sequence[Change]) -> int:
    """Replicas that are down, and that this run will not mend, use the budget up.

    Those on a host that does not answer do not count: nothing is known of them, and the others are to go on.
    """
    service, planned = situation.plan.inventory.services.get(name), situation.plan.services.get(name, ())
    allowed = service.rollout.most_unavailable(len(planned)) if service else 1
    mended = {change.key for change in changes}
    others = (
        situation.found(r) for r in planned if r.in_service and r.key not in mended and situation.scope.sees(r.hosts)
    )
    down = [found.name for found in others if found and found.health()[0] in _DOWN]
    if len(down) >= allowed:
        message = f"{listed(down)} is down already, and rollout.max_unavailable is {allowed}"
        situation.findings.about(name).error(
            "rollout.unavailable", message, "include it in the run, which mends it first"
        )
    return allowed - len(down)


def _warn_of_downtime(situation: Situation, planned_waves: Sequence[Sequence[Change]]) -> None:
    replicas = situation.fleet.replicas.values()
    serving = Counter(found.service for found in replicas if found.may_serve and not found.is_ailing)
    for number, wave in enumerate(planned_waves, 1):
        taken = Counter(change.service for change in wave if change.disrupts and not change.ailing)
        serving.subtract(taken)
        for service in (name for name in taken if serving[name] <= 0 and name in situation.plan.services):
            message = f"downtime: from wave {number} no replica serves, until one has loaded"
            situation.findings.about(service).warning("rollout.downtime", message, "a spare replica avoids it")
        serving.update(change.service for change in wave if change.watch)
