"""Chooses the hardware of each new service whose recipe has variants for several kinds of the fleet's hosts."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

# By service, the name of a hardware.
Assignment = dict[str, str]

# Each trial packs the whole fleet. This many cover every assignment of six services to two kinds of hardware.
_MOST_TRIALS = 64


def choose_hardware(
    options: Mapping[str, Sequence[str]], without_room: Callable[[Assignment], Counter[str]]
) -> Assignment:
    """Returns an assignment with which every replica fits, or else the assignment that leaves the fewest over.

    `options` has each service's hardware, the preferred first. `without_room` counts the replicas left over by service.
    """
    preferred = {name: options[name][0] for name in sorted(options)}
    if all(len(hardware) == 1 for hardware in options.values()):
        return preferred
    # The assignments that are worth trying, those first that differ least from the best trial.
    untried = [(0, 0, preferred)]
    tried: list[tuple[int, Assignment]] = []
    found = 0
    while untried and len(tried) < _MOST_TRIALS:
        *__, assignment = heapq.heappop(untried)
        if any(assignment == earlier for __, earlier in tried):
            continue
        short = without_room(assignment)
        if not short:
            return assignment
        left_over = sum(short.values())
        tried.append((left_over, assignment))
        for neighbour in _neighbours(assignment, options, short):
            found += 1
            heapq.heappush(untried, (left_over, found, neighbour))
    return min(tried, key=lambda trial: trial[0])[1]


def _neighbours(
    assignment: Assignment, options: Mapping[str, Sequence[str]], short: Counter[str]
) -> Iterator[Assignment]:
    """First all services that are short change their hardware at once. Then each service changes by itself."""

    def others(name: str) -> list[str]:
        return [hardware for hardware in options[name] if hardware != assignment[name]]

    yield {**assignment, **{name: others(name)[0] for name in assignment if short[name] and others(name)}}
    for name in sorted(assignment, key=lambda name: not short[name]):
        for hardware in others(name):
            yield {**assignment, name: hardware}
