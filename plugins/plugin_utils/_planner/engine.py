"""The engine interface and the types that it returns. Nothing outside an engine's package branches on its name."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple, TypedDict, cast

from ...module_utils._containers.survey import FoundProcess, ProcessSearch
from ...module_utils._facts import ImageSearch
from ...module_utils._findings import Findings
from ...module_utils._formats import AdapterCallsSpec, ConditionSpec, ProbeSpec
from ...module_utils._messages import QueueMetrics
from .._inventory.engine import EngineInfo
from .._inventory.service import Service
from .._inventory.values import Version
from .._words import counted, listed
from . import vendor_sizes
from .layout import Layout, Split, describe_sizes, device_count
from .model import Model, attention_suits, divisors
from .running import ProcessReading


class WaitForPort(TypedDict):
    description: str
    address: str
    port: int


class WaitForOutput(TypedDict):
    description: str
    # The command is repeated until its output matches the regular expression `prints`.
    argv: list[str]
    prints: str


class Process(NamedTuple):
    argv: list[str]
    env: dict[str, str]
    # What the launcher waits for before it starts the process.
    after: WaitForPort | WaitForOutput | None = None


class Closed(Enum):
    """When a host's packet filter keeps all but the fleet from a port. The ports of probes' URLs need not say so."""

    NEVER = auto()
    WITH_THE_API = auto()
    # No client has a use for it, and a caller could stop the engine or reach its data.
    BY_DEFAULT = auto()


class Port(NamedTuple):
    number: int
    purpose: str
    # Other members connect to it.
    for_peers: bool = False
    closed: Closed = Closed.NEVER


class RouterRequest(NamedTuple):
    """A request to a router. {id} in `url` is the first group that the pattern finds at the URL of `lookup`."""

    method: str
    url: str
    body: Mapping[str, object] | None = None
    lookup: tuple[str, str] | None = None


class RouterBackend(NamedTuple):
    """The calls that add a replica to a router and remove it. They may be repeated; any status below 500 succeeds."""

    replica: Layout
    join: Sequence[RouterRequest]
    leave: Sequence[RouterRequest]
    # For a router that may drop a replica long after it was told to.
    repeats_join: bool = False
    # For a router that refuses a name it has just removed: the values of {alias}. Each leave uses one up.
    aliases: Sequence[str] = ("",)


class Probe(NamedTuple):
    """How to ask one HTTP server whether it serves."""

    url: str
    model: str
    health_url: str
    metrics_url: str
    # A regular expression for the counters that move while the engine works, and not when a request only arrives.
    progress_metrics: str
    # The service's task; or health, for a server that takes no request of ours.
    task: str = "generate"
    healthy_statuses: Sequence[int] = (200,)
    # The name of the secret that holds the API key.
    key_variable: str | None = None
    # Signs of trouble to look for after the health check. A pattern's named groups fill in its message.
    conditions: Sequence[ConditionSpec] = ()
    # How to load and unload LoRA adapters while the engine runs. None if a change of `loras` needs a restart.
    adapter_calls: AdapterCallsSpec | None = None
    # By URL, a regular expression that matches while the operator has put the engine to sleep.
    sleep_signs: Mapping[str, str] = MappingProxyType({})

    def as_data(self) -> ProbeSpec:
        return {
            "url": self.url,
            "model": self.model,
            "health_url": self.health_url,
            "metrics_url": self.metrics_url,
            "progress_metrics": self.progress_metrics,
            "task": self.task,
            "healthy_statuses": list(self.healthy_statuses),
            "key_variable": self.key_variable,
            "conditions": list(self.conditions),
            "adapter_calls": self.adapter_calls,
            "sleep_signs": dict(self.sleep_signs),
        }


class Demand(NamedTuple):
    """The memory that an engine's options ask of each device."""

    # The part of the device's memory that the engine may take.
    fraction: float
    # The longest sequence that the cache must hold; None where the engine fits it to the memory.
    context: int | None
    # Over how many devices one sequence's cache is divided, besides tp and pp.
    cache_split: int = 1
    cache_bytes_per_value: float = 2
    # By how much the weights grow or shrink when they are loaded.
    weights_factor: float = 1
    # A cache whose size the operator gave.
    fixed_cache_gib: int = 0
    # False if the operator sized the cache or offloaded weights, so that the memory check is skipped.
    is_binding: bool = True


@dataclass(frozen=True)
class Launch:
    """Everything that one member's container runs and needs."""

    processes: Sequence[Process]
    probes: Sequence[Probe]
    ports: Sequence[Port]
    driver_paths: Sequence[str] = ()
    # Bash, run first by the launcher: it sources the image's scripts.
    prepare: str = ""
    # None for a router or controller.
    demand: Demand | None = None
    shm_size: str = "1g"
    # How long a healthy engine may keep every request waiting while it compiles kernels.
    compile_seconds: int = 0
    files: Mapping[str, str] = field(default_factory=dict)
    # By path, the part of a file that this member reads, if not all. Only a change of that part restarts it.
    parts_read: Mapping[str, str] = field(default_factory=dict)
    # Variables that must not reach the engine from the image or the runtime.
    unset: Sequence[str] = ()
    # Where the engine keeps logs of its own, under its user's home.
    log_directories: Sequence[str] = ()
    # The oldest driver that the vendor advises for this launch, and why.
    advised_driver: tuple[Version, str] | None = None
    # Further flags of `docker run`.
    run_flags: Sequence[str] = ()
    # For a router that can change backends while it runs: its launcher adds those that serve and removes the rest.
    backends: Sequence[RouterBackend] = ()
    # The host's memory that the member lends to a KV cache pool.
    lent_gib: int = 0
    # While this URL does not answer, the engine may hang through no fault of its own, and is not restarted for that.
    depends_on: str | None = None
    # The variables whose numbers must differ between builds of the image. A build is known only after the planning.
    seeds: Sequence[str] = ()
    # Whether the member goes on running when only its image changes.
    outlasts_its_image: bool = False
    # Whether its prefix cache knows an adapter only by name, and so would outlast a change of that name's files.
    caches_by_adapter_name: bool = False


class Parser(NamedTuple):
    """How to ask an image whether it takes a command. _checks/ask_parser.py describes `checks`."""

    # The programs, as the plan names them, whose commands can be tried.
    programs: tuple[str, ...]
    checks: Path | None = None
    # The first release whose refusal is known not to depend on an NPU.
    certain_from: Version = (0, 0, 0)


class Engine(EngineInfo):
    """The interface that each engine implements: it checks a replica and says what its containers run."""

    # The defaults of the keys of `parallel` other than tp, dp, pp and cp.
    default_sizes: Mapping[str, int] = MappingProxyType({"ep": False})
    # The families whose use with this engine is published, each with its first release. Rules may still refuse.
    hardware: Mapping[str, Version] = MappingProxyType(dict.fromkeys(("a2", "a3", "310p"), (0, 0, 0)))
    # What to look for in an image's files: the `chip` that it was built for, and the `models` that it knows.
    image_searches: Mapping[str, ImageSearch] = MappingProxyType({})
    parser: Parser | None = None
    queue_metrics: QueueMetrics | None = None
    # By the variable that names it, each directory of compiled code that is worth keeping from one start to the next.
    caches: Mapping[str, str] = MappingProxyType({})
    # For import_services.yml: how to find its processes, and the variables that its image's scripts set.
    process_search: ProcessSearch | None = None
    script_variables: Mapping[str, str] = MappingProxyType({})

    @abstractmethod
    def launch(self, layout: Layout, findings: Findings) -> list[Launch]:
        """Checks the replica, whatever its role, and says what each of its members runs."""

    @abstractmethod
    def check_split(self, split: Split, findings: Findings) -> None:
        """Checks the prefill and decode replicas against each other."""

    def check_sizes(self, sizes: dict[str, int], nodes: int, per_node: int, findings: Findings) -> None:
        """Applies the rules that need nothing but the sizes. It may fill in a size that follows from the others."""

    def names_in_images(self, model: Model) -> Sequence[str]:
        """Returns the names that the image search `models` finds in an image that supports this model."""
        return ()

    def read_process(self, process: FoundProcess, beside: Sequence[FoundProcess]) -> ProcessReading | None:
        """Reads a process that `process_search` found. `beside` has all processes of its container."""
        return None

    def pairing(self, split: Split) -> object:
        """Returns plain data that prefill and decode must agree on. A change replaces all replicas at once."""
        return [split.prefill[0].service.connector, dict(split.prefill[0].sizes), dict(split.decode[0].sizes)]

    def needs_privilege(self, layout: Layout) -> str | None:
        """Returns why the replica's containers must be privileged, or None if they need not be."""
        renumbered = any(slot.devices != tuple(range(len(slot.devices))) for slot in layout.slots)
        if (layout.split or layout.master) and renumbered:
            return "KV transfer needs the devices' physical ids, and an unprivileged container counts from 0"
        return None

    def suits(self, tp: int, layout: Layout) -> bool:
        """Whether the replica's model can run with this tp."""
        return attention_suits(tp, layout.model)

    def usual_sizes(self, model: Model, hardware: str, nodes: int, per_node: int) -> list[dict[str, int]]:
        """Lists the ways to use all of these devices, for `parallel: auto`. Those of the vendor's guides come first."""
        if not vendor_sizes.spreads_experts(model, hardware, nodes * per_node):
            return vendor_sizes.with_tp(nodes, per_node, prefers_pp=True)
        layouts = vendor_sizes.with_dp(model, nodes, per_node)
        spread = [{**sizes, "ep": True} for sizes in layouts]
        # With MLA every device of a tp group has the whole cache, unless dcp divides it.
        for_long_contexts = [
            {**sizes, "dcp": sizes["tp"]} for sizes in spread if model.has_mla and 1 < sizes["tp"] <= per_node
        ]
        return [*spread, *layouts, *for_long_contexts]

    def fewest_devices(self, given: Mapping[str, int]) -> int:
        """Returns the fewest devices that a replica with these sizes needs, when tp is not given."""
        return device_count(given)

    def complete_sizes(
        self, given: Mapping[str, int], nodes: int, per_node: int, findings: Findings
    ) -> dict[str, int] | None:
        """Fills in the sizes that are left out, and checks them. Returns None if they cannot fill the devices."""
        world = nodes * per_node
        others = device_count({**given, "tp": 1})
        sizes = {"tp": world // others, "dp": 1, "pp": 1, "cp": 1, **given}
        if sizes["tp"] * others != world:
            devices = f"{counted(world, 'device')} of {counted(nodes, 'host')} with {per_node} each"
            verb = "is not" if "tp" in given else "does not divide"
            message = f"{describe_sizes(given)} {verb} the {devices}"
            fix = f"use tp {world // others}" if world % others == 0 else f"make it {listed(divisors(world), 'or')}"
            findings.refuse("parallel.world", message, f"{fix}, or change nodes or devices")
            return None
        sizes.update({key: size for key, size in self.default_sizes.items() if key not in given})
        self.check_sizes(sizes, nodes, per_node, findings)
        return sizes


def engine_of(service: Service) -> Engine:
    """Returns a service's engine with its whole interface, of which the inventory knows only a part."""
    return cast(Engine, service.engine)
