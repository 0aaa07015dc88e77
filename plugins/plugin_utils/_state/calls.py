"""One call to one host, and what comes back from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Union

from ...module_utils._findings import Findings
from ...module_utils._messages import Request, Result

HOST_NEEDS = "a host needs root (ansible_become), Python 3.7 or newer, and a Docker or Podman that answers"


class Wait(NamedTuple):
    """An order that is being waited for."""

    # Such as "qwen-npu-01-0: loading", and since when, by the monotonic clock.
    what: str
    since: float
    # What its last result said. Any other state is news.
    state: str


@dataclass(frozen=True)
class Call:
    host: str
    request: Request
    # What Ansible's output shows of it.
    label: str
    # For a call that only waits: how long to repeat it while no host has news, and one entry for each order.
    repeat_seconds: float = 0
    waits: Sequence[Wait | None] = ()


@dataclass(frozen=True)
class NoAnswer:
    """Why a call gave no result."""

    reason: str
    # False where the host was reached, and the module failed there.
    unreachable: bool = False
    # Where the host's Python is too old: its version, and the one that is needed.
    old_python: tuple[str, str] | None = None

    def report(self, findings: Findings, consequence: str, is_excused: bool = False, needs: str = HOST_NEEDS) -> None:
        report = findings.warning if is_excused else findings.refuse
        if self.unreachable and is_excused:
            report("host.unreachable", "the host is in maintenance, and does not answer", "nothing to do")
        elif self.unreachable:
            fix = f"{consequence}; mend the connection, or set ascend_maintenance: true"
            report("host.unreachable", f"the host cannot be reached: {self.reason}", fix)
        elif self.old_python:
            message = "the host has Python {}, and this controller needs {}".format(*self.old_python)
            fix = "set ansible_python_interpreter to a newer one, or use ansible-core 2.17 for 3.7, 2.19 for 3.8"
            report("host.python", message, fix)
        else:
            report("host.unreadable", f"cannot read the host: {self.reason}", f"{consequence}; {needs}")


Reply = Union[Result, NoAnswer]
