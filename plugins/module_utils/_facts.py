"""The types of what a host says about its devices, models and images."""

from __future__ import annotations

from typing import Any

from ._formats import Build
from ._typing import TypedDict


class Link(TypedDict):
    link: str | None
    # By hccn_tool query, the answer that could not be understood.
    unread: dict[str, str]


class SmiDevice(TypedDict):
    id: int
    id_is_physical: bool
    card: int
    chip: int
    name: str
    health: str
    memory_total_mb: int
    memory_used_mb: int


class DeviceNetwork(Link):
    ip: str | None
    saved_ip: str | None
    netmask: str | None
    ipv6: str | None


class FaultCodes(TypedDict, total=False):
    # Asked only of a device whose health is not OK. Each has eight hexadecimal digits in upper case.
    fault_codes: list[str]


class Device(SmiDevice, DeviceNetwork, FaultCodes):
    pids: list[int]
    super_device_id: str | None


class Npu(TypedDict):
    hardware: str | None
    driver_version: str | None
    super_pod_id: str | None
    devices: list[Device]


class ModelFiles(TypedDict):
    # By file name, its text.
    files: dict[str, str]
    problem: str | None


class AdapterFiles(TypedDict):
    config: dict[str, Any]
    # The hidden size of the model that the adapter was made for.
    width: int | None
    problem: str | None


class CopyState(TypedDict):
    # Why the copy is not whole, and the model_source that it came from.
    lacks: str | None
    source: str | None


class Presharded(TypedDict):
    layout: str
    parts: int


class Description(TypedDict):
    """How ModelSlim quantised a model."""

    model_type: str
    # The types of the routed experts' weights, and of the other layers'.
    experts: list[str]
    others: list[str]
    has_int8_cache: bool


class Weights(TypedDict, total=False):
    """Empty if the directory cannot be read."""

    files: list[str]
    shards: int
    missing: list[str]
    damaged: dict[str, str]
    absent_tensors: list[str]
    outside_links: list[str]
    fingerprint: str
    stated_bytes: int | None
    # The size of the files, where their headers were not read.
    listed_bytes: int
    # A hash of the sizes and times of the config and the shards. Only a listing has it.
    stamp: str
    presharded: Presharded | None
    description: Description | None
    # How the chat template writes tool calls and reasoning.
    chat_marks: list[str]
    config_uid: int
    config_mode: int
    directory_uid: int
    directory_mode: int
    bytes: int
    expert_bytes: int
    draft_bytes: int


class HostModel(ModelFiles, total=False):
    # Only what a listing of the directory shows.
    weights: Weights


class ImageSearch(TypedDict):
    globs: list[str]
    # Without a pattern, the names of the files are the result.
    pattern: str | None


class DryRun(TypedDict):
    """A script to run in an image, which says whether the engine there takes a command."""

    key: str
    # The path of the script, which is one of the files.
    script: str
    # By path in the container, the file's text.
    files: dict[str, str]
    # Each a path on the host and its place in the container.
    mounts: list[tuple[str, str]]
    user: str | None
    # The id of an image that runs the command already, and so need not be asked.
    unless_image: str | None


class DryRunResult(TypedDict):
    key: str
    # accepts, refuses, doubts or unasked.
    outcome: str
    words: str


class _DryRuns(TypedDict, total=False):
    dry_runs: list[DryRun]


class _DryRunResults(TypedDict, total=False):
    dry_runs: list[DryRunResult]


class ImageFacts(_DryRunResults):
    # Equal for equal images. Their ids need not be: Docker's containerd store uses the digest of a manifest.
    content: str
    architecture: str | None
    user: str | None
    soc_version: str | None
    # By the name of a search, its matches.
    found: dict[str, list[str]]


class TlsSwitch(TypedDict):
    switch: int | None
    said: str


class Ping(TypedDict):
    replica: str
    device: int
    peer: str
    peer_device: int
    address: str
    # The address of the peer's device at the same position.
    twin: str | None


class PingResult(Ping):
    # None if the answer could not be understood.
    reached: bool | None
    twin_reached: bool | None
    said: str


class PeerConnection(TypedDict):
    replica: str
    peer: str
    address: str
    port: int


class ConnectionResult(PeerConnection):
    # A refused connection is no problem, since it shows that the route works.
    problem: str | None
    is_listening: bool


class Opening(TypedDict):
    """TCP ports that a zone of firewalld lets in, from one network or from anywhere."""

    zone: str
    source: str | None
    first: int
    last: int


class Firewall(TypedDict):
    default_zone: str
    # By each address of the host, the zone of its interface; and by source, the zone that it is bound to.
    zones: dict[str, str]
    sources: dict[str, str]
    openings: list[Opening]


class Inspection(TypedDict):
    """The result of the slower checks, which run only where something is about to start."""

    machine: str
    memory_bytes: int
    image_storage: str
    free_bytes: dict[str, int]
    weights: dict[str, Weights]
    images: dict[str, ImageFacts | None]
    # Both by device id.
    links: dict[str, Link]
    tls: dict[str, TlsSwitch]
    pings: list[PingResult]
    tcp: list[ConnectionResult]
    firewall: Firewall | None
    # The version of a Docker whose seccomp filter keeps current images from starting threads.
    old_docker: str | None


class HostFacts(TypedDict):
    """What the planner needs to know of a host."""

    npu: Npu | None
    npu_error: str | None
    npu_smi_ran: bool
    # By address, the interface that has it.
    addresses: dict[str, str]
    main_address: str | None
    listening_ports: list[int]
    driver_prefix: str
    missing_paths: list[str]
    missing_driver_paths: list[str]
    # The version in /etc/hccl_rootinfo.json, or empty if the file has none.
    fabric_version: str
    runtime: str
    # By reference, the id of the image if the host has it.
    images: dict[str, str | None]
    # By id, those images and the images of our containers.
    builds: dict[str, Build]
    # These three are by directory.
    models: dict[str, HostModel]
    copies: dict[str, CopyState]
    adapters: dict[str, AdapterFiles]
    inspection: Inspection | None


class ImageQuery(_DryRuns):
    """Which image to inspect, what to search its files for, and which commands to try in it."""

    name: str
    # Where the name stands for another build on this host, the id of the build that is meant.
    id: str | None
    runtime: str
    searches: dict[str, ImageSearch]


class InspectionOrder(TypedDict):
    """What a host is to check for its `Inspection`."""

    runtime: str
    # Model directories.
    weights: list[str]
    images: list[ImageQuery]
    # Both are device ids.
    links: list[int]
    tls: list[int]
    pings: list[Ping]
    tcp: list[PeerConnection]
