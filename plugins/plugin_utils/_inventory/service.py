"""A service as the operator described it, with every value typed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._containers.labels import pool_name
from ...module_utils._load.messages import GateCheck
from .certificates import Certificates
from .command_line import Options
from .engine import EngineInfo
from .patterns import HostChoice
from .recipes.recipe import ChosenVariant
from .service_keys import KEYS, MASTER_FIELDS
from .sources import Source
from .values import RawMapping, Version

SIDES = ("prefill", "decode")
# The role of a KV cache pool's master. Labels store this word.
KV_MASTER = "pool"
DEFAULT_PORT = 8000
# The version of our defaults. 1 is release 0.1.0. A default that changes what an engine sees needs a new version, and
# must keep its old value under the old version. That is how a replica of an earlier release is known to be up to date.
DEFAULTS = 3

# A master loads no model, so it starts and answers far sooner than an engine.
_MASTER_START_SECONDS = 300
_MASTER_HUNG_AFTER_SECONDS = 20


@dataclass(frozen=True)
class VerifySettings:
    # False leaves only the engine's own health check.
    request: bool = True
    prompt: str = "Say hello."
    expect: str | None = None
    timeout: int = 3600
    # Seconds without an answer or progress after which the launcher restarts the engine. None: by the context.
    hung_after: int | None = None


@dataclass(frozen=True)
class Gate:
    """What a new version must pass before clients meet it."""

    # In percent. None where the operator left `gate` out, which asks only for the lenient default gate.
    max_slowdown: float | None = None
    checks: Sequence[GateCheck] = ()


@dataclass(frozen=True)
class RolloutSettings:
    max_unavailable: str = "1"
    # None: 1 where nothing else would serve during an update, and otherwise 0.
    max_surge: int | None = None
    drain_timeout: int = 300
    # True, False or "service".
    rollback: bool | str = True
    # None with `gate: false`.
    gate: Gate | None = Gate()

    def most_unavailable(self, replicas: int) -> int:
        number = int(self.max_unavailable.removesuffix("%"))
        return max(replicas * number // 100, 1) if self.max_unavailable.endswith("%") else number


@dataclass(frozen=True)
class KvPool:
    # What each device lends of its host's memory, and where the master runs.
    memory_gib: int = 1
    host: str | None = None


@dataclass(frozen=True)
class GatewaySettings:
    port: int = 9000
    image: str | None = None
    api_keys: tuple[str, ...] = field(default=(), repr=False)
    # The certificate and its key.
    pem: str | None = field(default=None, repr=False)
    # The networks that may read the gateway's metrics.
    metrics: tuple[str, ...] = ("0.0.0.0/0", "::/0")


@dataclass(frozen=True)
class ContainerSettings:
    mounts: tuple[str, ...] = ()
    shm_size: str | None = None
    privileged: bool = False
    user: str | None = None
    extra_args: tuple[str, ...] = ()
    # Whether the operator has decided on `privileged`, either way.
    privilege_is_stated: bool = False


@dataclass(frozen=True)
class Service:
    name: str
    engine: EngineInfo
    version: Version
    image: str
    model: str
    served_name: str
    hosts: HostChoice
    # Further hosts, for when `hosts` have no room.
    spares: tuple[str, ...] = ()
    pull: str = KEYS["pull"].default
    image_archive: str | None = None
    model_source: Source | None = None
    # A path on the controller, or the config itself.
    model_config: str | RawMapping | None = None
    weights_gib: float | None = None
    task: str = KEYS["task"].default
    share_devices: bool = KEYS["share_devices"].default
    devices: tuple[int, ...] | None = None
    nodes: int | None = None
    replicas: int | None = None
    parallel: Mapping[str, int] = field(default_factory=dict)
    # With `parallel: auto` the planner fills in `parallel`, which until then has only what `args` gives.
    is_auto: bool = False
    executor: str | None = None
    port: int | None = None
    # Without `port`, a replica's port is this plus its first device id.
    port_base: int = DEFAULT_PORT
    listen: str | None = None
    # The engine's own options from `args`, as the engine read them.
    options: Options = field(default_factory=dict)
    # The values of keys that only this engine has.
    engine_keys: RawMapping = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    secret_env: Mapping[str, str] = field(default_factory=dict, repr=False)
    setup: str = ""
    revision: str = ""
    # The names of foreign containers that a deploy may stop to make room.
    replaces: Sequence[str] = ()
    container: ContainerSettings = ContainerSettings()
    verify: VerifySettings = VerifySettings()
    rollout: RolloutSettings = RolloutSettings()
    gateway: GatewaySettings | None = None
    # Whether the fleet's endpoint offers the service, and whether it sends requests that begin alike to one replica.
    endpoint: bool = KEYS["endpoint"].default
    affinity: bool = KEYS["affinity"].default
    # Its percentage of the requests for its served name.
    traffic: float | None = None
    # Further networks that may call its replicas' own ports, or `any`.
    allow_from: tuple[str, ...] = ()
    # By name, the directory of each LoRA adapter.
    loras: Mapping[str, str] = field(default_factory=dict)
    tls: Certificates | None = field(default=None, repr=False)
    kv_pool: KvPool | None = None
    # mixed; or for a part of a prefill/decode service: prefill, decode, router or controller; or KV_MASTER.
    role: str = "mixed"
    # With prefill and decode: one service for each role, the two sides first.
    parts: tuple[Service, ...] = ()
    # The connector as the operator wrote it. The engine checks it.
    connector: str | None = None
    # The words of router.args.
    router_args: tuple[str, ...] = ()
    recipe: ChosenVariant | None = None
    defaults: int = DEFAULTS
    # Whether `args` is a whole command, as opposed to flags.
    is_pasted: bool = False
    # The service with the shell variables in `args` left as text, as in version 1 of the defaults. None if the same.
    unfilled: Service | None = field(default=None, repr=False)
    # Only in a version that was made from stored specs. See `_planner.adjustments`.
    adjustments: Sequence[RawMapping] = ()
    # By host, the service with its `host_overrides` applied.
    overridden: Mapping[str, Service] = field(default_factory=dict)

    def on(self, host: str) -> Service:
        """Returns the service with this host's `host_overrides` applied."""
        return self.overridden.get(host, self)

    @property
    def pools(self) -> tuple[Service, ...]:
        """One service for each pool. A pool is the replicas that can stand in for each other: those of one role.

        A plain service is its own only pool. The word has nothing to do with `kv_pool` or ascend_device_pool.
        """
        return (*(self.parts or (self,)), *filter(None, [self.master]))

    @property
    def master(self) -> Service | None:
        """The master of the KV cache pool. It inherits few keys, so that a change of the engines seldom restarts it."""
        engines = next((part for part in self.parts or (self,) if part.kv_pool), None)
        if engines is None or engines.kv_pool is None:
            return None
        return Service(
            **{key: getattr(engines, key) for key in MASTER_FIELDS},
            name=engines.name,
            defaults=engines.defaults,
            hosts=HostChoice((engines.kv_pool.host,) if engines.kv_pool.host else engines.hosts.names),
            replicas=1,
            adjustments=engines.adjustments,
            port=self.port or DEFAULT_PORT + min(engines.devices or [0]),
            env={name: value for name, value in engines.env.items() if name.startswith("ASCEND_")},
            verify=VerifySettings(request=False, timeout=_MASTER_START_SECONDS, hung_after=_MASTER_HUNG_AFTER_SECONDS),
            role=KV_MASTER,
        )

    @property
    def pool(self) -> str:
        """The name of this service's pool."""
        return pool_name(self.name, self.role)

    @property
    def has_devices(self) -> bool:
        return self.role in ("mixed", *SIDES)

    @property
    def is_front(self) -> bool:
        """Whether clients call its replicas."""
        return self.role in ("mixed", "router" if self.engine.pairing_roles else "prefill")

    @property
    def api_key(self) -> str | None:
        return self.secret_env.get(self.engine.key_variable or "")

    def with_defaults(self, defaults: int) -> Service:
        earlier = self.unfilled if defaults == 1 and self.unfilled else self
        return earlier.changed(defaults=defaults, container=self.container)

    def changed(self, **changes: Any) -> Service:
        """Returns a copy with these fields replaced on every host, including those with overrides."""
        return replace(
            self, **changes, overridden={host: replace(own, **changes) for host, own in self.overridden.items()}
        )
