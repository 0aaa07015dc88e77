"""What the controller and a host tell each other about replicas and containers. It travels as JSON."""

from __future__ import annotations

from typing import TYPE_CHECKING, List, Tuple

from ._facts import HostFacts, ImageFacts, ImageQuery
from ._formats import Build, Deployment, Identity, Spec, VerifySpec
from ._typing import TypedDict

if TYPE_CHECKING:
    from typing import Literal

    from ._gateway.formats import GatewaySecrets
    from ._gateway.messages import (
        ClosedPorts,
        GatewayObservation,
        GatewayQuestions,
    )
    from ._load.messages import Baseline
    from ._orders import Order

    # An order that is `waiting` or `doubtful` is to be sent again. A doubt is a bad sign that may pass.
    OrderState = Literal["done", "waiting", "doubtful", "failed"]

# Each line is its time, which sorts as text, and its text.
LogLines = List[Tuple[str, str]]


class LockHolder(TypedDict):
    user: str
    controller: str
    # Process ids can be compared only where this is equal.
    machine: str
    pid: int
    since: str


class Lock(TypedDict):
    id: str
    owner: str
    services: list[str]
    holder: LockHolder


class MemberSecrets(TypedDict):
    env: dict[str, str]
    files: dict[str, str]


class Secrets(TypedDict):
    """One host's secrets. They travel beside a request, in an argument that Ansible never prints."""

    # Random for each run. The members of a replica derive their common token from it.
    seed: str
    # New for each run that may copy weights: a private key and its certificate, for both ends.
    transfer_key: str
    pools: dict[str, MemberSecrets]
    gateways: dict[str, GatewaySecrets]
    # By registry: its name, the user and the password.
    logins: dict[str, list[str]]


class QueueMetrics(TypedDict):
    """Where an engine's metrics count its requests."""

    # Regular expressions for the names of gauges, without groups that capture.
    waiting: str
    running: str
    # The label that tells a server's schedulers apart, if it can have several.
    scheduler_label: str | None


class RequestQueue(TypedDict):
    waiting: int
    running: int


class Questions(TypedDict):
    """What to find out about an NPU host."""

    owner: str
    runtime: str | None
    # Whether to send each running replica a real request; with `only`, just those services and replicas.
    ask: bool
    only: list[str]
    # Those of all engines, since a replica may run another engine than the inventory now names.
    queue_metrics: list[QueueMetrics]
    # Whether a host that has been deployed to may leave out what matters only to a start. See `is_partial`.
    is_quick: bool
    # By pool.
    verify: dict[str, VerifySpec]
    # Whether to ask for each device's address, and for its super pod ids.
    network: bool
    super_pod: bool
    images: list[str]
    models: list[str]
    copies: list[str]
    adapters: list[str]
    driver_paths: list[str]
    paths: list[str]
    # The names of foreign containers to describe.
    replaces: list[str]
    # Whether to send the specs on the shelf.
    shelf: bool


class Container(TypedDict):
    runtime: str
    id: str
    name: str
    image: str
    image_id: str
    # An active container has its devices, or is about to take them again.
    active: bool
    running: bool
    restarts: int
    started_at: str
    devices: list[int]
    # The labels ascend_owner and ascend_format, and for a member all that the labels say.
    owner: str | None
    format: str | None
    identity: Identity | None


class Replaced(TypedDict):
    """A foreign container that a service names in `replaces`. If a run has stopped it, this is how it was before."""

    runtime: str
    id: str
    name: str
    active: bool
    was_active: bool
    # The devices and the host's ports that it uses, and the devices that it can see.
    devices: list[int]
    ports: list[int]
    given_devices: list[int]
    restart_policy: str
    # Why starting it again would not bring its engine back.
    no_way_back: str | None
    # It was run with --rm.
    is_deleted_on_stop: bool
    # The systemd unit that runs it.
    unit: str | None


class LauncherStatus(TypedDict, total=False):
    state: str
    generation: str
    starts: int
    failures: int
    first_failure: str | None
    metrics: bool


class Answer(TypedDict):
    """The result of a real request. `_containers.probing` has the states."""

    state: str
    detail: str
    seconds: float


class Damage(TypedDict):
    files: list[str]
    # Whether the host has what it takes to write them again, without the inventory.
    can_repair: bool


class MemberReport(Container):
    """One of our containers, and how it is doing."""

    # None where its spec cannot be read.
    verify: VerifySpec | None
    verified: bool
    launcher: LauncherStatus | None
    verdict: Answer | None
    # Just before our request. None if it was not asked, or if its metrics do not tell.
    queue: RequestQueue | None
    pairing: str | None
    # The adapters that it would start with, and those that it serves.
    adapters: list[dict[str, str]]
    damage: Damage | None
    # From its spec: the name that clients ask for, the host's paths in its mounts, and its watchdog's patience.
    served_name: str | None
    mounted: list[str]
    hung_after: int


class StoredGeneration(TypedDict):
    identity: Identity
    runtime: str
    verify: VerifySpec
    # It has answered once, and its files are good enough to start it again.
    verified: bool
    has_secrets: bool
    served_name: str | None


class ShelvedSpec(TypedDict):
    spec: Spec
    # The mounted directories whose weights have changed since it ran.
    changed: list[str]


class Observation(HostFacts):
    # True if the devices' addresses come from /etc/hccn.conf, and other people's containers may be left out.
    is_partial: bool
    # Whether files that belong to no one member differ from what is wanted, such as the boot unit.
    has_stale_files: bool
    members: list[MemberReport]
    # Foreign containers, and those of other owners.
    others: list[Container]
    replaced: list[Replaced]
    # By container name, whether or not that container exists. The last generation of a list was verified last.
    stored: dict[str, list[StoredGeneration]]
    # By service.
    history: dict[str, list[Deployment]]
    shelf: list[ShelvedSpec]
    locks: list[Lock]
    newer_formats: list[str]
    # None where no port is closed.
    closed_ports: ClosedPorts | None


class Pull(ImageQuery):
    may_pull: bool
    registry: str
    # The build that the version has. None takes whatever the name stands for now.
    build: Build | None
    # Of the image_archive to load it from: its path on the controller and its size, and where it is copied to.
    archive: str | None
    archive_bytes: int
    copy: str | None


class Pulled(TypedDict):
    # The id that the name has on the host now, and by id the builds that were found or brought.
    id: str | None
    builds: dict[str, Build]
    facts: ImageFacts | None
    problem: str | None


class MemberRef(TypedDict):
    owner: str
    replica: str
    generation: str
    runtime: str


class Logs(TypedDict):
    died: bool
    # The container's output up to its first failure, and after it.
    output: LogLines
    since_failure: LogLines
    first_failure: LogLines
    # By file of CANN or the engine, its errors.
    files: dict[str, LogLines]


class HistoryUpdate(TypedDict):
    earlier: list[Deployment]
    current: Deployment | None


class Orders(TypedDict):
    """All that one host is to do in one step of a rollout."""

    orders: list[Order]
    # It is taken for the call. Afterwards it stays for the services in `keep_locked`, and for those still waiting.
    lock: Lock
    keep_locked: list[str]
    # The ids of locks whose runs are known to have ended.
    dead_locks: list[str]
    # In a service's first call: the ids of its containers when the plan was made.
    expected: dict[str, list[str]]
    runtime: str | None
    wait_seconds: float
    # By file name, the launcher's source.
    launcher: dict[str, str]
    # By service. None has the host forget it.
    history: dict[str, HistoryUpdate | None]


class OrderResult(TypedDict):
    state: OrderState
    detail: str
    # What a new generation changes, such as "image a -> b".
    changes: list[str]
    logs: Logs | None
    # Of a `measure` that is done.
    baseline: Baseline | None


class OrdersResult(TypedDict):
    # A result for each order. None where an earlier order for that member is not done, so it was not tried.
    results: list[OrderResult | None]
    # By service, why none of its orders was tried; and the locks that were in the way.
    refused: dict[str, str]
    other_locks: list[Lock]
    # Why records could not be written, although the orders were carried out.
    unwritten: list[str]


class ObservationRequest(TypedDict, total=False):
    """The part of `_requests.Request` with which a run begins."""

    observe: Questions
    # The owner whose histories are wanted, of a host outside --limit.
    history: str
    observe_gateways: GatewayQuestions


class ObservationResult(TypedDict, total=False):
    observe: Observation
    history: dict[str, list[Deployment]]
    observe_gateways: GatewayObservation


def order_result(state: OrderState, detail: str = "") -> OrderResult:
    return {"state": state, "detail": detail, "changes": [], "logs": None, "baseline": None}
