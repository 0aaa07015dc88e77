"""What a command costs."""

import resource
import time
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    # Unlike the time on the clock, it changes little when the machine has other work.
    cpu_seconds: float

    def __str__(self):
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU)"


def cost_of(work, cpu_elsewhere=lambda: 0):
    """`cpu_elsewhere` reads the CPU time of processes that work for the command without being its children."""

    def clocks():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.monotonic(), children.ru_utime + children.ru_stime + cpu_elsewhere()

    before = clocks()
    work()
    return Cost(*(end - start for start, end in zip(before, clocks())))


def medians(rounds, *measurements):
    """They take turns, so that a busy minute falls on all of them."""
    results = [[measure() for measure in measurements] for _ in range(rounds)]
    return [sorted(column)[rounds // 2] for column in zip(*results)]
