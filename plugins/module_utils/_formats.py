"""The types of what a host stores: labels, specs and gateway state. Every later release must read them."""

from __future__ import annotations

from typing import Any

from ._typing import TypedDict

# The variable of the fleet's endpoint. Among the gateways, this stands where the others have their service's name.
ENDPOINT = "ascend_endpoint"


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
    # By URL, a pattern that shows that the engine was put to sleep. The first release did not store it.
    sleep_signs: dict[str, str]


class Identity(TypedDict):
    """What a container's labels say about it."""

    owner: str
    service: str
    replica: str
    generation: str
    role: str
    # Whether clients call it, rather than a router.
    front: bool
    # The version of the collection's defaults and launcher that it was started with.
    defaults: int
    # The sizes as they were given, with tp. Release 0.1.0 recorded none.
    parallel: dict[str, int]
    # The replica's hosts, the leader first.
    members: list[str]
    devices: list[int]
    ports: list[int]
    endpoints: list[str]
    # Whether other services may use its devices.
    shared: bool
    launcher: tuple[str, int]
    # Hashes of the replica's version, and of its secrets and certificates. Earlier releases left both empty.
    version: str
    access: str
    # The name under which the replica was first started, if that is not its present one; and how often it has moved.
    origin: str
    moves: int


class VerifySpec(TypedDict):
    request: bool
    prompt: str
    expect: str | None
    timeout: int


class Command(TypedDict):
    argv: list[str]
    env: dict[str, str]


class Peer(TypedDict):
    host: str
    address: str
    port: int


class Spec(TypedDict):
    """The keys of spec.json that the modules read. The launcher reads some more."""

    format: int
    host: str
    identity: Identity
    runtime: str
    image_id: str | None
    container: ContainerSpec
    # By path in the container, the file's text.
    files: dict[str, str]
    setup: str
    processes: list[Command]
    secret_names: list[str]
    log_directories: list[str]
    probes: list[ProbeSpec]
    verify: VerifySpec
    pairing: str | None
    adapters: dict[str, str]
    peers: list[Peer]
    hung_after: int
    # The first release did not store it.
    revision: str | None


class Build(TypedDict):
    """What an image's name stood for at one time."""

    # Equal for equal images under every runtime, as their ids are not.
    content: str
    # The reference by which a registry gives this very build. None for an image that came from an archive.
    digest: str | None
    created: str


class WeightsIdentity(TypedDict):
    # Of the config and the shards' headers. None if no run has inspected them.
    fingerprint: str | None
    # By host, a hash of the files' sizes and times.
    stamps: dict[str, str]


class Override(TypedDict):
    hosts: list[str]
    settings: dict[str, Any]


class RoleVersion(TypedDict):
    # The fields of the service that belong to the version, where they differ from their defaults.
    settings: dict[str, Any]
    overrides: list[Override]


class Version(TypedDict):
    """What a service's engines run, apart from where they run and who may call them. It has no secret."""

    id: str
    # A hash of the version as the inventory wrote it, with its tags not yet resolved.
    described: str
    defaults: int
    roles: dict[str, RoleVersion]
    # By the image's name, and by the directory on the hosts.
    builds: dict[str, Build]
    weights: dict[str, WeightsIdentity]


class RecordedPlace(TypedDict):
    """What placement needs to know of a replica whose hosts do not answer."""

    role: str
    devices: dict[str, list[int]]
    origin: str
    moves: int


class Deployment(TypedDict):
    """One entry in a service's history."""

    # The id of the run that began it, and how often it has been written. Of two copies, the later counts.
    id: str
    edits: int
    number: int
    time: str
    user: str
    job: str | None
    commit: str | None
    image: str
    changes: list[str]
    outcome: str
    # By a replica's name and hosts, with spaces between them: its generation. Empty where the run could not see it.
    replicas: dict[str, str]
    places: dict[str, RecordedPlace]
    # None in entries of format 1.
    version: Version | None
    # Of a rollback, and of each deployment under its pin: the id of the deployment that it went back to.
    back_to: str | None
    # While the service is pinned: `Version.described` of the inventory at the rollback. Format 1 had `holds` for that.
    pin: str | None
    holds: str | None
    # The ids of the versions that the service was rolled back from.
    rejected: list[str]
    # What clients called the service, if the entry says so.
    served_name: str | None


class ServerAddress(TypedDict):
    url: str
    launcher: tuple[str, int]


class Route(TypedDict):
    """One replica in a gateway's rotation."""

    service: str
    # The replica's name and its hosts, with spaces between them.
    key: str
    hosts: list[str]
    servers: list[ServerAddress]
    # What its launchers must say that they run. Empty if that is not known; earlier releases stored none.
    generation: str


class GatewaySpec(TypedDict):
    port: int
    image: str
    ipv6: bool
    runtime: str | None
    metrics: list[str]


def newer_format(what: object, found: object, known: int) -> str | None:
    """Describes something stored in a format that only a later release can read."""
    return f"{what} has format {found}" if str(found).isdecimal() and int(str(found)) > known else None
