"""The types of what a host stores: labels, specs and gateway state. Every later release must read them."""

from __future__ import annotations

from ._typing import TypedDict


class ContainerSpec(TypedDict):
    name: str
    image: str
    devices: list[str]
    mounts: list[str]
    shm_size: str
    privileged: bool
    user: str | None
    extra_args: list[str]


class ConditionSpec(TypedDict):
    url: str
    pattern: str
    message: str
    meanings: dict[str, str]
    is_failure: bool


class AdapterCallsSpec(TypedDict):
    load_url: str
    unload_url: str
    done: str
    again: str | None


class ProbeSpec(TypedDict):
    """How to ask one server whether it serves."""

    url: str
    model: str
    task: str
    health_url: str | None
    healthy_statuses: list[int]
    metrics_url: str | None
    progress_metrics: str
    key_variable: str | None
    conditions: list[ConditionSpec]
    adapter_calls: AdapterCallsSpec | None
