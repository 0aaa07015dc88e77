"""What an engine makes of one of its processes that somebody else started."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from .._inventory.values import RawMapping


class NotUnderstood(Exception):
    """Why a process cannot be written as a service. The message follows the name of its container."""


@dataclass
class ProcessReading:
    # Keys of a service. `model`, `listen` and `port` are as the container sees them. Empty for a mere worker.
    keys: RawMapping
    # The variables, without those that say where the process runs and who its peers are.
    env: dict[str, str]
    # The devices of the whole replica, and how many processes share them. None where the process does not say.
    devices: int | None
    processes: int | None = 1
    # Where the processes of a replica meet, and this process's place among them. The leader has 0.
    meets_at: tuple[str, int] | None = None
    rank: int = 0
    # The devices that the process takes, as positions among the devices that it can see. None for the first devices.
    positions: Sequence[int] | None = None
    # The same devices as physical ids, where the process states those.
    device_ids: Sequence[int] | None = None
    # What could not be carried over, each as a sentence.
    notes: list[str] = field(default_factory=list)
    # Returns further keys, given the files that the plan makes of `keys`.
    more_keys: Callable[[Mapping[str, str]], RawMapping] | None = None
