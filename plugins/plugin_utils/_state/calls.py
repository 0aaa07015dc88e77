"""One call to one host, and what comes back from it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol, Union

from ...module_utils._findings import Findings
from ...module_utils._requests import Request, Result

HOST_NEEDS = "a host needs root (ansible_become), Python 3.7 or newer, and a Docker or Podman that answers"


class CallContext(Protocol):
    """What a call may use while it runs. Each call has a process of its own."""

    check_mode: bool
    # How many calls, one after the other, it takes until every host of the step has had its turn.
    rounds: int
    # A private directory on the controller.
    local_tmp: str

    def request(self, request: Request) -> Reply:
        """Runs the module on the host."""

    def temporary_path(self, name: str) -> str:
        """A place on the host for a file that is removed when the call ends."""

    def upload(self, local: str, name: str) -> str:
        """Copies a file to the `temporary_path` of that name, and returns it. Raises HostError if it cannot."""

    def launcher(self) -> dict[str, str]:
        """By file name, the source of the launcher."""

    def say(self, text: str) -> None:
        """Shows a line of progress."""

    def is_due(self, subject: str, seconds: float) -> bool:
        """True at most once in that many seconds, for all calls of the run."""

    def tell_the_others(self) -> None:
        """Ends `wait_for_news` in the other calls of the step."""

    def wait_for_news(self, seconds: float) -> bool:
        """Whether another call had news, or the run was killed, within that time."""


@dataclass(frozen=True)
class Call:
    host: str
    request: Request
    # What Ansible's output shows of it.
    label: str

    def run(self, connection: CallContext) -> Reply:
        return connection.request(self.request)

    @property
    def weight(self) -> int:
        """About how many plain calls could be made in the time of this call."""
        return 1


@dataclass(frozen=True)
class NoAnswer:
    """Why a call gave no result."""

    reason: str
    # False where the host was reached, and the module failed there.
    unreachable: bool = False
    # Where the host's Python is too old: its version, and the version that is needed.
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
