"""The types of what a gateway host stores in state.json. Every later release must read them."""

from __future__ import annotations

from .._formats import GatewaySpec, Route
from .._typing import TypedDict

# Among the readers of the metrics, this stands for the address from which the controller has logged in.
CONTROLLER = "(controller)"


class EngineAccess(TypedDict):
    """What a replica takes: its API key and its model's name."""

    key: str | None
    model: str


class Upstream(TypedDict):
    """One service at a gateway."""

    # That of the inventory first. A host adds those that replicas have from before.
    variants: list[EngineAccess]
    adapters: list[str]
    affinity: bool
    # Its percentage of the requests for its served name. None for an even share of what the others leave.
    traffic: float | None
    # The CA of the engines, and the gateway's own certificate with its key. Empty without mutual TLS.
    tls: list[str]
    # The lines of HAProxy's configuration that come before its servers, and those that are added for several.
    backend: str
    with_others: str


class Resting(TypedDict):
    """A replica that was taken out of rotation while it had an earlier key or name."""

    service: str
    variant: EngineAccess


class KeyHistory(TypedDict):
    """By the controller's clock, when the clients' keys last changed, and when one was last removed. 0 for never."""

    changed: int
    removed: int


class _Given(TypedDict):
    # By name, the files that the controller has rendered.
    files: dict[str, str]
    # Who may read the metrics: networks, names of hosts, or CONTROLLER.
    readers: list[str]
    services: dict[str, Upstream]


class GatewaySecrets(_Given):
    # When the run began. It is the same for all gateway hosts.
    time: int


class GatewayState(_Given):
    format: int
    owner: str
    service: str
    runtime: str
    settings: GatewaySpec
    # The key with which status.yml asks, and whether the host has made it up. Earlier formats used a client's key.
    status_key: str
    has_own_status_key: bool
    key_history: KeyHistory
    # What `readers` stood for when the settings last changed.
    reader_networks: list[str]
    # Both by the key of a route.
    replicas: dict[str, Route]
    variants: dict[str, EngineAccess]
    # By the replica's name.
    resting: dict[str, Resting]
