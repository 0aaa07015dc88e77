"""The part of a rollout's summary that says how long each phase took."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from .._rollout.state import Record
from .._rollout.steps import Phase

_MINUTE = 60


def lines(records: Iterable[Record]) -> list[str]:
    """A line for each service that started a replica, with the longest time that any of them spent in each phase."""
    longest: dict[str, dict[Phase, float]] = defaultdict(dict)
    notes: dict[str, str] = {}
    for record in (record for record in records if record.change and record.change.starts):
        service = record.task.service
        for phase, seconds in record.seconds.items():
            longest[service][phase] = max(seconds, longest[service].get(phase, 0))
        if record.reading_note:
            notes[service] = f"; {record.reading_note}"
    rows = [
        f"  {service}: {', '.join(f'{phase.value} {_duration(times[phase])}' for phase in Phase if phase in times)}"
        + notes.get(service, "")
        for service, times in longest.items()
    ]
    return ["Longest time in each phase:", *rows] if rows else []


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), _MINUTE)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
