"""What the controller remembers between the rounds of copying weights. It is pickled, so it holds no secret."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from ...module_utils._findings import Finding
from ...module_utils._weights.messages import Manifest, Order, WeightsResult

if TYPE_CHECKING:
    from ...module_utils._weights.messages import ProblemKind

# Another host writes a copy that is "shared". A "skipped" copy neither sends nor receives.
Status = Literal["unknown", "incomplete", "complete", "shared", "failed", "skipped"]


@dataclass
class HostCopy:
    """One host's directory for a model."""

    host: str
    directory: str
    address: str | None
    uid: int | None
    # False for a copy that only serves as a sender.
    may_write: bool
    verify_all: bool
    # For people: which replicas may be running from the directory. Empty if none can be.
    users: str = ""
    # The hosts of those replicas.
    hosts_of_users: frozenset[str] = frozenset()
    status: Status = "unknown"
    # The operator's edits that stay, and that a host gets with its files from this copy.
    edited: Manifest = field(default_factory=dict)
    # Whether this run has brought all of its files.
    is_new: bool = False
    # Empty stands for all files, which keeps the state of a large fleet small.
    wanted: list[str] = field(default_factory=list)
    resumes: bool = False
    needs_clean_up: bool = False
    # The claimant that writes a shared copy.
    writer: str = ""
    failed_senders: list[str] = field(default_factory=list)
    problem: str = ""
    kind: ProblemKind | None = None

    @property
    def claimant(self) -> str:
        return f"{self.host}:{self.directory}"


@dataclass
class Distribution:
    """The copying of one model_source to all the hosts that need it."""

    service: str
    # Only its name, since the Source may hold a token.
    source: str
    verify_all: bool
    # The index of the copy whose marker says which version to distribute. With None, the source says that.
    manifest_from: int | None
    copies: list[HostCopy]
    manifest: Manifest = field(default_factory=dict)
    commit: str | None = None
    # Whether the controller has tried to fetch the source, and where it has the files.
    fetched: bool = False
    local_directory: str | None = None


@dataclass
class Assignment:
    """What one host does in a round."""

    copy: HostCopy
    order: Order
    # The host that has the files, unless the controller does, and their directory there.
    peer: str | None = None
    source_directory: str = ""
    # An index into DistributionProgress.distributions.
    distribution: int = 0
    # The results of its calls so far, by step.
    results: dict[str, WeightsResult] = field(default_factory=dict)

    @property
    def steps_left(self) -> list[str]:
        """A transfer between hosts takes three calls, unless the receiver does not listen. Other work takes one."""
        first = self.order["step"]
        is_transfer = first == "receive" and (first not in self.results or "port" in self.results[first])
        return [step for step in ((first, "send", "wait") if is_transfer else (first,)) if step not in self.results]

    @property
    def outcome(self) -> WeightsResult:
        if "wait" not in self.results:
            return self.results[self.order["step"]]
        sent, received = self.results["send"], self.results["wait"]
        return received if "sending" in sent or "done" in received else {**sent, "kind": "link"}


@dataclass
class DistributionProgress:
    distributions: list[Distribution]
    # By host. It is empty before the first round and after the last.
    assignments: dict[str, Assignment] = field(default_factory=dict)
    round: int = 0
    findings: list[Finding] = field(default_factory=list)
    # Whether check mode has left work undone.
    would_change: bool = False
