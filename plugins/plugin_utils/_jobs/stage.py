"""A run is a chain of stages. Each names the calls to make, and turns their replies into the next stage."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._findings import Finding, Findings
from ...module_utils._messages import Lock
from .._bringup.connection import ConnectionVariables
from .._inventory.snapshot import Inventory
from .._printing import finding_lines, printable
from .._state.calls import Call, Reply

# The roles of a deploy, in their order. Each takes the run through the stages that belong to it.
# No role reaches the last, so there the loop rests while a playbook runs tasks of its own.
ROLES = ("plan", "image", "gateway", "serve", "tasks")

Answers = Sequence[tuple[Call, Reply]]


@dataclass
class StageContext:
    """What a stage may use on the controller. It is made anew for each step, since it gives access to secrets."""

    read_inventory: Callable[[], Inventory]
    # The hosts of the play in which the run began: the fleet, within --limit.
    hosts: Sequence[str]
    lock: Lock
    check_mode: bool
    # The last role whose stages are to run now.
    until: str
    now: float
    say: Callable[[str], None]
    # By host of the inventory, how Ansible reaches it.
    connection_of: Callable[[str], ConnectionVariables] = field(default=lambda _: ConnectionVariables({}, []))
    ansible_version: str = "unknown"
    # What a stage leaves for the task's result and, under `findings` and `endpoints`, for AWX's artifacts.
    results: dict[str, object] = field(default_factory=dict)

    def reaches(self, role: str) -> bool:
        return ROLES.index(role) <= ROLES.index(self.until)

    def publish(self, endpoints: Mapping[str, Sequence[str]], findings: Sequence[Finding]) -> None:
        self.results.update(endpoints=dict(endpoints), findings=[finding.as_data() for finding in findings])


class Stage:
    """It is kept in a file between tasks, so it must hold no secret."""

    role = "plan"
    # A stage without calls is advanced at once.
    calls: Sequence[Call] = ()
    # The hosts that later steps are likely to call, the soonest first.
    more_hosts: Sequence[str] = ()
    # What the stage before it found, for a stage that writes the plan file and the artifacts anew.
    warnings: Sequence[Finding] = ()

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        raise NotImplementedError

    def steps_ahead(self) -> int:
        """How many rounds of calls are still to come at least, if all goes well."""
        return 1


@dataclass
class End(Stage):
    summary: str
    # The errors that fail the run. Each marks its hosts in Ansible's recap.
    errors: Sequence[Finding] = ()
    unreachable: Sequence[str] = ()
    # A failure on the controller itself, and what to add to the message of any failure.
    problem: str = ""
    remark: str = ""
    role: str = "plan"

    def with_findings(self, findings: Findings) -> End:
        """For findings that came after the summary was written."""
        lines = printable("\n".join(finding_lines(findings)))
        summary = "\n\n".join(filter(None, (self.summary, lines)))
        return replace(self, summary=summary, errors=[*self.errors, *findings.errors()])
