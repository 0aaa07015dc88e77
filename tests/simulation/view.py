"""What clients and the hosts' disks would show at one moment. It is all that the referee learns of a fleet."""

from dataclasses import dataclass
from typing import NamedTuple, Optional

ENGINE, PREFILL, DECODE, ROUTER, POOL = "mixed", "prefill", "decode", "router", "pool"
CRASHES, GARBLED, SLOW = "crashes", "garbled", "slow"


class VersionView(NamedTuple):
    # The variable RELEASE of the engine, such as "3" or "4-garbled".
    release: str
    # The number of devices of one replica.
    size: int
    build: str

    @property
    def flaw(self):
        return flaw_of(self.release)

    def __str__(self):
        return f"release {self.release} on {self.size} devices, {self.build}"


def flaw_of(release):
    return release.partition("-")[2]


class ReplicaView(NamedTuple):
    """The containers that were started to work together."""

    service: str
    name: str
    hosts: tuple
    devices: tuple
    role: str
    ids: frozenset
    # None for a router, a pool's master and a container that was started by hand.
    version: Optional[VersionView]
    key: Optional[str]
    # A replica runs if one of its containers does, or would if its host were up.
    runs: bool
    answers: bool
    # Whether its routers have been told to send it nothing.
    is_draining: bool = False
    is_foreign: bool = False
    # Whether its files say that a run has seen it answer.
    is_verified: bool = True

    @property
    def place(self):
        return self.name, self.hosts

    def __str__(self):
        return f"{self.name} on {'+'.join(self.hosts)}"


class GatewayView(NamedTuple):
    """One service's gateway on a host that is up, or its part of the endpoint there."""

    host: str
    port: int
    service: str
    client_keys: frozenset
    # By the place of each replica in rotation, the key that the gateway sends it.
    rotation: dict
    # The places of replicas that have left the rotation, and still work on its requests.
    finishing: frozenset

    @property
    def address(self):
        return self.host, self.port

    def reaches(self, replica):
        is_routed = replica.place in self.rotation
        return is_routed and replica.answers and replica.key in (None, self.rotation[replica.place])


@dataclass(frozen=True)
class FleetView:
    replicas: tuple
    gateways: tuple
    # The service and the place of each replica whose files would let it start again as it once served.
    restorable: frozenset
    # By host, the keys in its files.
    keys_on_disk: dict
    # Hosts that are down, and those that serve on while the controller cannot reach them.
    dead: frozenset
    cut_off: frozenset
    # Each a host and a device.
    alarms: frozenset
    # The build that the registry has under the tag.
    newest_build: str

    @property
    def unseen(self):
        return self.dead | self.cut_off
