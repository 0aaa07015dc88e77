"""Says from a Python traceback what an engine was doing when it failed."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import yaml  # type: ignore[import-untyped, unused-ignore]

from .._engines import ACTIVITY_FILE
from .log_text import LogLine, squeezed

# In squeezed text, which has no capitals, spaces or quotes.
_FRAME = re.compile(r"file(/[^,]{1,300}),line\d{1,6},in(\w{1,80})")
_START = "traceback(mostrecentcalllast)"
# A traceback through torch.compile has up to about 100 frames, each with up to three lines.
_LONGEST_TRACEBACK = 400


class Activity(NamedTuple):
    """One entry of _engines/activities.yml."""

    doing: str
    frames: str
    remedy: str


class ExceptionOrigin(NamedTuple):
    """Where an exception was raised. Either part may be unknown."""

    phase: Activity | None
    feature: Activity | None

    @property
    def description(self) -> str:
        phase = f" {self.phase.doing}" if self.phase else ""
        feature = f"{',' if self.phase else ''} in the code for {self.feature.doing}" if self.feature else ""
        return f"the engine was{phase}{feature}" if phase or feature else ""

    @property
    def remedies(self) -> list[str]:
        return [activity.remedy for activity in (self.feature, self.phase) if activity]


def origin_of(lines: Sequence[LogLine], index: int) -> ExceptionOrigin:
    """Reads the traceback that ends at `lines[index]`. The lines are those of a LogText."""
    frames = _frames_before(lines, index)
    return ExceptionOrigin(*(_innermost(_activities()[kind], frames) for kind in ("phases", "features")))


def _frames_before(lines: Sequence[LogLine], index: int) -> list[str]:
    """Returns each frame as PATH:FUNCTION, the innermost first. An exception that was only logged has none."""
    frames = []
    for line in reversed(lines[max(index - _LONGEST_TRACEBACK, 0) : index]):
        text = squeezed(line.message)
        if line.process != lines[index].process or _START in text:
            break
        if frame := _FRAME.search(text):
            frames.append(f"{frame[1]}:{frame[2]}")
        elif line.is_exception:  # The frames above this line belong to an earlier exception.
            break
    return frames


def _innermost(activities: Sequence[Activity], frames: Sequence[str]) -> Activity | None:
    for frame in frames:
        for activity in activities:
            if re.search(activity.frames, frame):
                return activity
    return None


@cache
def _activities() -> dict[str, list[Activity]]:
    lists = yaml.safe_load(ACTIVITY_FILE.read_text(encoding="utf-8"))
    return {kind: [Activity(**entry) for entry in entries] for kind, entries in lists.items()}
