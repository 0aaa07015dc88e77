"""Says what each change waits for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from .._inventory.service import POOL
from .._planner.layout import ReplicaKey
from .._rollout.change import Change, Until, Wait
from .._state.situation import Situation
from . import pairing


def waits_for(
    situation: Situation,
    changes: Mapping[ReplicaKey, Change],
    needs: Mapping[ReplicaKey, Sequence[ReplicaKey]],
    follows: Mapping[ReplicaKey, ReplicaKey],
) -> dict[ReplicaKey, tuple[Wait, ...]]:
    """`needs` has the changes that make room for each, and `follows` the change whose gate it waits for."""
    waits: dict[ReplicaKey, list[Wait]] = {key: [] for key in changes}
    for key, own in needs.items():
        waits[key] += [Wait(Until.MADE_ROOM, tuple(own))] if own and key in changes else []
    for key, wait in pairing.waits_for_others(situation, changes):
        waits[key].append(wait)
    # A change that makes room begins with the change that takes the room. A further wait could close a circle.
    needed = {key for own in needs.values() for key in own}
    for key, wait in _orderings(situation, changes, needs, follows):
        waits[key] += [wait] if key not in needed and wait.keys else []
    for key, wait in _before_making_room_for_others(changes, needs, needed | follows.keys()):
        waits[key].append(wait)
    return {key: tuple(own) for key, own in waits.items()}


def _before_making_room_for_others(
    changes: Mapping[ReplicaKey, Change],
    needs: Mapping[ReplicaKey, Sequence[ReplicaKey]],
    entangled: Collection[ReplicaKey],
) -> Iterator[tuple[ReplicaKey, Wait]]:
    """A replica gives its devices to another audience only when its own successors serve.

    Only the successors on free devices count, since those wait for no replica to leave.
    """
    successors = defaultdict(list)
    for key, change in changes.items():
        if change.arrives and change.role == "mixed" and not (change.disrupts or needs.get(key) or key in entangled):
            successors[change.audience].append(key)
    taking = ((changes[key], changes[other]) for key, own in needs.items() if key in changes for other in own)
    given_away = {old.key: old for new, old in taking if old.audience != new.audience and not old.new and old.disrupts}
    for key, change in given_away.items():
        if change.audience in successors:
            yield key, Wait(Until.DONE, tuple(successors[change.audience]))


def _orderings(
    situation: Situation,
    changes: Mapping[ReplicaKey, Change],
    needs: Mapping[ReplicaKey, Sequence[ReplicaKey]],
    follows: Mapping[ReplicaKey, ReplicaKey],
) -> list[tuple[ReplicaKey, Wait]]:
    arrivals, surges, engines, masters = defaultdict(list), defaultdict(list), defaultdict(list), {}
    for key, change in changes.items():
        if change.arrives:
            arrivals[change.audience].append(key)
            if change.role == POOL:
                masters[change.service] = key
            else:
                engines[change.service].append(key)
        if change.new and change.new.predecessor and not change.disrupts and not needs.get(key) and key not in follows:
            surges[change.audience].append(key)
    after_arrivals = {audience: Wait(Until.DONE, tuple(keys)) for audience, keys in arrivals.items()}
    after_surges = {audience: Wait(Until.DONE, tuple(keys)) for audience, keys in surges.items()}
    after_gates = {first: Wait(Until.PASSED, (first,)) for first in set(follows.values())}
    result = [(key, after_gates[first]) for key, first in follows.items()]
    for key, change in changes.items():
        if change.new is None and change.old:
            # Clients get what is new before they lose what is old. The engines need a master until they have the next.
            result += [(key, after_arrivals[change.audience])] if change.audience in after_arrivals else []
            is_last = change.role == POOL or change.audience not in after_arrivals
            result += [(key, Wait(Until.DONE, tuple(engines[change.service])))] if is_last else []
        elif change.disrupts and change.audience in after_surges:
            result.append((key, after_surges[change.audience]))
        if (
            change.starts
            and change.role != POOL
            and change.service in masters
            and not needs.get(masters[change.service])
        ):
            result.append((key, Wait(Until.PASSED, (masters[change.service],))))
    return result
