"""What the controller asks a gateway host, and what the host answers."""

from __future__ import annotations

from typing import Tuple

from .._facts import Firewall
from .._formats import GatewaySpec, Route, VerifySpec
from .._messages import Answer, Lock
from .._typing import TypedDict

# The day, the team, the model, and then the requests, the input tokens and the output tokens.
UsageRow = Tuple[str, str, str, int, int, int]


class UsageQuestions(TypedDict):
    owner: str
    # Days as YYYY-MM-DD, both included.
    since: str
    until: str


class GatewayProbe(TypedDict):
    # The served name, and then the other names that the endpoint has for the service.
    models: list[str]
    task: str
    verify: VerifySpec


class Floating(TypedDict):
    """The address that floats between the gateway hosts."""

    address: str
    # The addresses of all gateway hosts, and by gateway its port.
    hosts: list[str]
    ports: dict[str, int]


class Handover(TypedDict):
    """A planned move of the floating address, during which the open connections end where they began."""

    address: str
    # The own address of the host that gives the floating address up.
    holder: str
    drain_seconds: int


class FloatingReport(TypedDict):
    exists: bool
    is_current: bool
    # Whether the host has the address now.
    holds: bool
    # Why it could not take part.
    problem: str


class Closing(TypedDict):
    """The ports of one service on one host, and the networks that may call them. Hosts store it."""

    ports: list[int]
    fleet: list[str]
    # Those of `allow_from`, and the monitoring hosts.
    others: list[str]
    # Whether the gateways have been seen to get through.
    is_settled: bool


class ClosedPorts(TypedDict):
    services: dict[str, Closing]
    # Whether the packet filter has the rules, and will have them after a boot.
    is_loaded: bool


class _OfAnOwner(TypedDict):
    owner: str


class AccessOrder(_OfAnOwner, total=False):
    # For a replica's host: by service what to close, with None to open it; and the services whose rollout has ended.
    close: dict[str, Closing | None]
    settle: list[str]
    runtime: str | None
    # For a gateway host: the addresses and ports to try; its part in the floating address; and by gateway, the
    # settings of one that is to get its keys and nothing else.
    reach: list[tuple[str, int]]
    floating: Floating | None
    keys: dict[str, GatewaySpec]
    # The steps of a handover: for the hosts that stay, for the holder, and again for the hosts that stay.
    forward: Handover
    hand_over: Handover
    stop_forwarding: Handover


class AccessResult(TypedDict):
    unreached: list[tuple[str, int]]
    problem: str


class GatewayQuestions(TypedDict):
    owner: str
    runtime: str | None
    # By service: the gateways that the inventory describes, and those to send a real request through.
    wanted: dict[str, GatewaySpec]
    ask: dict[str, GatewayProbe]
    # The services that the endpoint is to offer.
    at_endpoint: list[str]
    # Whether `firewall` and `old_docker` may be left out while every gateway runs as wanted.
    is_quick: bool
    floating: Floating | None


class GatewayReport(TypedDict):
    # Whether the host has its container or its directory.
    exists: bool
    # None where state.json is missing or damaged. Only `backends` then tells what is in rotation.
    settings: GatewaySpec | None
    routes: dict[str, Route]
    backends: list[str]
    # The keys of the routes whose health checks fail.
    failing: list[str]
    # It runs with the wanted settings and secrets, and its files are whole.
    is_current: bool
    # In what it differs from the inventory, and whether it serves nothing since it has missed the removal of a key.
    differences: list[str]
    is_stale: bool
    runtime: str
    has_image: bool
    foreign_container: str | None
    verdict: Answer | None


class GatewayObservation(TypedDict):
    gateways: dict[str, GatewayReport]
    # By service, its part of the endpoint.
    at_endpoint: dict[str, GatewayReport]
    # Both as in `Inspection`.
    firewall: Firewall | None
    old_docker: str | None
    listening_ports: list[int]
    addresses: list[str]
    floating: FloatingReport | None
    locks: list[Lock]
    newer_formats: list[str]
