"""Chooses which changes may begin, so that clients lose no more serving replicas at a time than they may."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from .._planner.layout import ReplicaKey
from .change import Change, Until

_Waiting = Mapping[ReplicaKey, Change]


def may_begin(
    waiting: Sequence[Change],
    free: Collection[ReplicaKey],
    under_way: Collection[Change],
    admitting: Collection[Change],
    budgets: Mapping[str, int],
) -> list[Change]:
    """`free` are the changes that wait for nothing but room. An audience that `budgets` lacks has no limit."""
    pending = {change.key: change for change in waiting}
    needed = {key for change in waiting for key in change.needs}
    # A replica that leaves to make room goes only together with a replica that takes the room.
    first = [change for change in waiting if change.key in free and (change.key not in needed or change.new)]
    choice = _Choice(pending, free, budgets)
    choice.count(under_way, admitting)
    # What is down or new goes first, all at once, and counts against the budget.
    choice.add_harmless(first)
    candidates = [change for change in first if choice.has_room_for(change)]
    for change in sorted(candidates, key=lambda own: _urgency(own, pending)):
        choice.add_if_affordable(change)
    choice.add_harmless(first)
    return list(choice.chosen.values())


def waves(changes: Sequence[Change], budgets: Mapping[str, int]) -> list[list[Change]]:
    """The order in which the changes would begin if each took the same time. It is shown to people before a rollout."""
    result, waiting = [], list(changes)
    while waiting:
        keys = {change.key for change in waiting}
        waits = {id(w): w for change in waiting for w in change.waits if w.until in (Until.PASSED, Until.DONE)}
        open_waits = {identity for identity, wait in waits.items() if not keys.isdisjoint(wait.keys)}
        free = {change.key for change in waiting if not open_waits or open_waits.isdisjoint(map(id, change.waits))}
        result.append(may_begin(waiting, free, (), (), budgets))
        if not result[-1]:
            raise AssertionError(f"the changes of {sorted(keys)} wait for each other")
        begun = {change.key for change in result[-1]}
        waiting = [change for change in waiting if change.key not in begun]
    return result


def with_needs(change: Change, others: _Waiting) -> list[Change]:
    """The change, and all of `others` that it needs, directly or through each other."""
    group = {change.key: change}
    unread = change.needs
    while unread:
        key = unread.pop()
        if key in others and key not in group:
            group[key] = others[key]
            unread += others[key].needs
    return list(group.values())


class _Choice:
    def __init__(self, pending: _Waiting, free: Collection[ReplicaKey], budgets: Mapping[str, int]) -> None:
        self._pending, self._free, self._budgets = pending, free, budgets
        self.chosen: dict[ReplicaKey, Change] = {}
        self._away: Counter[str] = Counter()
        # By audience, the service of each replica that is being admitted.
        self._admitting: dict[str, list[str]] = defaultdict(list)
        # The one role of each service that is being worked on.
        self._roles: dict[str, str] = {}
        self._loading_on: set[tuple[str, int]] = set()

    def count(self, under_way: Iterable[Change], admitting: Iterable[Change] = ()) -> None:
        for change in admitting:
            self._admitting[change.audience].append(change.service)
        for change in under_way:
            self._loading_on |= change.new.shared_devices if change.new else set()
            # Where a replica takes another replica's place, only the replica that leaves is counted.
            if change.disrupts or (change.new and not change.takes_a_serving_place):
                self._away[change.audience] += 1
            is_budgeted = change.audience in self._budgets and change.disrupts
            if (change.new or is_budgeted) and (change.service not in self._roles or not _is_router(change)):
                self._roles[change.service] = change.role

    def add_harmless(self, changes: Iterable[Change]) -> None:
        """Adds every change that takes no further serving replica away."""
        for change in changes:
            if not change.disrupts and change.key not in self.chosen:
                group = self._group(change)
                if not any(other.disrupts for other in group):
                    self._add(group)

    def has_room_for(self, change: Change) -> bool:
        """Once this is false, it stays false for the rest of the choice."""
        is_full = change.disrupts and self._away_for(change) >= max(self._budgets.get(change.audience, 1 << 30), 1)
        return not is_full and change.key not in self.chosen

    def add_if_affordable(self, change: Change) -> None:
        if not self.has_room_for(change) or self._roles.get(change.service, change.role) != change.role:
            return
        group = self._group(change)
        taken = [other for other in group if other.disrupts and other.audience in self._budgets]
        cost = Counter(other.audience for other in taken)
        # With nothing else away, the budget may be passed where one new replica needs several old ones out of its way.
        away = ((other.audience, self._away_for(other)) for other in taken)
        if all(not number or number + cost[audience] <= self._budgets[audience] for audience, number in away):
            self._add(group)

    def _away_for(self, change: Change) -> int:
        admitting = self._admitting[change.audience]
        return self._away[change.audience] + len(admitting) - admitting.count(change.service)

    def _group(self, change: Change) -> list[Change]:
        return [other for other in with_needs(change, self._pending) if other.key not in self.chosen]

    def _add(self, group: list[Change]) -> None:
        # An engine sizes its cache by the memory that is free, so another must not be loading on the same device.
        is_alone = all(self._loading_on.isdisjoint(change.new.shared_devices) for change in group if change.new)
        if is_alone and all(change.key in self._free for change in group):
            self.chosen.update({change.key: change for change in group})
            self.count(group)


def _urgency(change: Change, pending: _Waiting) -> tuple[bool, bool, int]:
    """Unhealthy replicas go first, and routers last. Between them, a change that takes fewer replicas goes sooner."""
    taken = sum(other.disrupts for other in with_needs(change, pending)) if change.waits else change.disrupts
    return _is_router(change), not change.is_unhealthy, taken


def _is_router(change: Change) -> bool:
    return change.role in ("router", "controller")
