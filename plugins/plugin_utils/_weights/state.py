"""What the controller remembers between the rounds of copying weights. It is pickled, so it holds no secret."""

from __future__ import annotations

import base64
import pickle
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, cast

from ...module_utils._findings import Finding
from ...module_utils._weights.messages import Manifest, Order

if TYPE_CHECKING:
    from ...module_utils._weights.messages import ProblemKind

# Another host writes a copy that is "shared". One that is "skipped" neither sends nor receives.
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
    status: Status = "unknown"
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
    # The index of the copy whose marker says which version to distribute. Without one, the source does.
    manifest_from: int | None
    copies: list[HostCopy]
    manifest: Manifest = field(default_factory=dict)
    commit: str | None = None
    # Whether the controller has tried to fetch the source, and where it has the files.
    fetched: bool = False
    local_directory: str | None = None

    def as_data(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Distribution:
        return cls(**{**data, "copies": [HostCopy(**copy) for copy in data["copies"]]})


@dataclass
class Assignment:
    """What one host does in a round."""

    copy: HostCopy
    order: Order
    # The host that has the files, unless the controller does, and their directory there.
    peer: str | None = None
    source_directory: str = ""
    # An index into Progress.distributions.
    distribution: int = 0


@dataclass
class Progress:
    distributions: list[Distribution]
    # By host. It is empty before the first round and after the last.
    assignments: dict[str, Assignment] = field(default_factory=dict)
    round: int = 0
    findings: list[Finding] = field(default_factory=list)
    # Whether check mode has left work undone.
    would_change: bool = False


def packed(progress: Progress) -> str:
    """Turns the state into one opaque string, which Jinja leaves alone and Ansible hands to every host quickly."""
    return base64.b64encode(zlib.compress(pickle.dumps(progress))).decode()


def unpacked(text: str) -> Progress:
    return cast(Progress, pickle.loads(zlib.decompress(base64.b64decode(text))))
