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


class GatewayReport(TypedDict):
    # Whether the host has its container or its directory.
    exists: bool
    # None where state.json is missing or damaged. Only `backends` then tells what is in rotation.
    settings: GatewaySpec | None
    routes: dict[str, Route]
    backends: list[str]
    # It runs with the wanted settings and secrets, and its files are whole.
    is_current: bool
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
    locks: list[Lock]
    newer_formats: list[str]
