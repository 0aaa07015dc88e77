"""Names, addresses and directories of one lab."""

from __future__ import annotations

import fcntl
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from .commands import LabError

LAB_SOURCE = Path(__file__).resolve().parents[1]
REPOSITORY = LAB_SOURCE.parents[1]
STATE_ROOT = Path("/var/lib/ascend-lab")
CACHE = Path("/var/cache/ascend-lab")

BRIDGE = "lab0"
CONTROLLER_ADDRESS = "192.0.2.1"
CONTROLLER_ADDRESS6 = "2001:db8::1"
REGISTRY_PORT = 5000
REGISTRY = f"{CONTROLLER_ADDRESS}:{REGISTRY_PORT}"
# Two documentation networks hold the NPU addresses of this many A3 servers.
MAX_NODES = 30


@dataclass(frozen=True)
class Shape:
    nodes: int
    hardware: str
    shares: list[str]


@dataclass(frozen=True)
class Host:
    name: str
    # Counts NPU servers from 1; the gateway has 0.
    number: int

    @property
    def has_npus(self) -> bool:
        return self.number > 0

    @property
    def address(self) -> str:
        return f"192.0.2.{10 + self.number}"

    @property
    def address6(self) -> str:
        return f"2001:db8::{10 + self.number}"


@dataclass(frozen=True)
class Lab:
    name: str

    @classmethod
    def from_environment(cls) -> Lab:
        name = os.environ.get("LAB_NAME") or "default"
        # The name is part of socket paths, which the kernel keeps short.
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,31}", name):
            raise LabError(f"LAB_NAME {name!r} must be 1 to 32 letters, digits, dots, dashes or underscores")
        return cls(name)

    @property
    def state(self) -> Path:
        return STATE_ROOT / self.name

    @property
    def shape(self) -> Shape:
        try:
            return Shape(**json.loads((self.state / "shape.json").read_text()))
        except FileNotFoundError:
            raise self.not_up() from None

    def record_shape(self, shape: Shape) -> None:
        (self.state / "shape.json").write_text(json.dumps(asdict(shape)))

    @property
    def hosts(self) -> list[Host]:
        return [*(Host(f"npu-{number:02}", number) for number in range(1, self.shape.nodes + 1)), Host("gw-01", 0)]

    def host(self, name: str) -> Host:
        hosts = {host.name: host for host in self.hosts}
        if name not in hosts:
            raise LabError(f"there is no node {name!r}; the lab has {', '.join(hosts)}")
        return hosts[name]

    def not_up(self) -> LabError:
        return LabError(f"lab {self.name!r} is not up; run `tests/lab/lab up`")


@contextmanager
def exclusive(name: str) -> Iterator[None]:
    """Keeps other lab commands out of the thing called `name`."""
    with open(f"/run/ascend-lab-{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def write_file(path: Path, text: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
