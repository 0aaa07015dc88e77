"""The plan, and the file that it is written to."""

from __future__ import annotations

import json
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

from ...module_utils._containers.generations import MASK
from ...module_utils._facts import Device
from ...module_utils._findings import Findings
from ...module_utils._formats import Build, Command, ContainerSpec
from .._inventory.addresses import endpoint
from .._inventory.endpoint import names_of
from .._inventory.gateways import in_service
from .._inventory.hosts import Host
from .._inventory.service import GatewaySettings, Service
from .._inventory.snapshot import Inventory
from .engine import Engine, Launch, Port, Process, engine_of
from .layout import Layout, ReplicaKey
from .memory import Budget

FORMAT = 1


@dataclass(frozen=True)
class Member:
    """One container of a replica."""

    host: Host
    devices: tuple[int, ...]
    # With this host's overrides applied.
    service: Service
    launch: Launch
    container: ContainerSpec
    launcher_port: int
    # The build of its image, and the id of that build on its host. Both are None until they are known.
    build: Build | None = None
    image_id: str | None = None

    @property
    def ports(self) -> list[Port]:
        return [*self.launch.ports, Port(self.launcher_port, "launcher", for_peers=True)]

    @property
    def processes(self) -> list[Process]:
        """The launch's processes, with the build mixed into their seeds."""

        def seeded(env: Mapping[str, str]) -> dict[str, str]:
            build = self.build["content"] if self.build else self.service.image
            seeds = (name for name in self.launch.seeds if name in env)
            return {**env, **{name: str(zlib.crc32(f"{env[name]} {build}".encode())) for name in seeds}}

        return [process._replace(env=seeded(process.env)) for process in self.launch.processes]

    @property
    def seen_devices(self) -> list[Device]:
        """The facts that the host reported about this member's devices."""
        return [device for device in self.host.npu["devices"] if device["id"] in self.devices]


@dataclass(frozen=True)
class Replica:
    layout: Layout
    members: Sequence[Member]
    # None where the size of the weights is not known.
    memory: Budget | None

    @property
    def name(self) -> str:
        return self.layout.name

    @property
    def service(self) -> Service:
        return self.layout.service

    @property
    def engine(self) -> Engine:
        return engine_of(self.service)

    @property
    def hosts(self) -> tuple[str, ...]:
        return self.layout.hosts

    @property
    def key(self) -> ReplicaKey:
        return self.layout.key

    @property
    def endpoints(self) -> list[str]:
        return [probe.url for member in self.members for probe in member.launch.probes]

    @property
    def in_service(self) -> bool:
        return self.layout.in_service

    @property
    def role(self) -> str:
        return self.layout.role


class ChosenSizes(NamedTuple):
    """The sizes that `parallel: auto` chose, and the words in which the plan explains them."""

    parallel: Mapping[str, int]
    nodes: int
    layout: str
    why: str
    next_best: str | None


@dataclass(frozen=True)
class Plan:
    inventory: Inventory
    hosts: Mapping[str, Host]
    # By service. A service that could not be placed is left out.
    services: Mapping[str, Sequence[Replica]]
    # By pool, for the pools with `parallel: auto`.
    choices: Mapping[str, ChosenSizes]
    # By host, the devices that a further replica could have.
    free: Mapping[str, Sequence[int]]
    # The replicas whose hosts were chosen by this run, and so could be chosen otherwise.
    chosen: Collection[ReplicaKey]

    @property
    def findings(self) -> Findings:
        return self.inventory.findings

    def replicas(self) -> Iterator[Replica]:
        return (replica for replicas in self.services.values() for replica in replicas)

    def images(self) -> list[str]:
        """Lists every image that a run may bring to a host."""
        gateways = self.inventory.gateways().values()
        return sorted(
            {member.service.image for replica in self.replicas() for member in replica.members}
            | {gateway.image or self.inventory.settings.gateway_image for gateway in gateways}
        )

    def endpoints(self, service: str) -> list[str]:
        """Returns the URLs at which clients call a service: those of its gateways, if it has any."""
        described = self.inventory.services[service]
        if described and described.gateway:
            return self.urls_of(described.gateway)
        fronts = (replica for replica in self.services[service] if replica.in_service and replica.service.is_front)
        return [url for replica in fronts for url in replica.endpoints]

    def urls_of(self, gateway: GatewaySettings) -> list[str]:
        scheme = "https" if gateway.pem else "http"
        floating, hosts = self.inventory.settings.gateway_address, in_service(self.inventory.gateway_hosts)
        addresses = [floating] if floating else [host.address for host in hosts]
        return [f"{scheme}://{endpoint(address, gateway.port)}" for address in addresses]

    def models(self) -> dict[str, list[str]]:
        """By the name that clients give the fleet's endpoint, the services that answer."""
        models: dict[str, list[str]] = {}
        for service in self.inventory.at_endpoint():
            for name in names_of(service, self.inventory.endpoint):
                models.setdefault(name, []).append(service.name)
        return dict(sorted(models.items()))


def plan_file(plan: Plan) -> str:
    services = {
        name: {
            "engine": service.engine.name,
            "recipe": service.recipe and service.recipe.as_data(),
            "endpoints": plan.endpoints(name),
            "auto": _chosen_sizes(plan, service),
            "replicas": [_replica(replica) for replica in plan.services[name] if replica.in_service],
            "out_of_service": [replica.name for replica in plan.services[name] if not replica.in_service],
        }
        for name, service in plan.inventory.services.items()
        if service and name in plan.services
    }
    fleet_endpoint = plan.inventory.endpoint
    return _as_text(
        {
            "format": FORMAT,
            "findings": [finding.as_data() for finding in plan.findings],
            "images": plan.images(),
            "services": services,
            "free": plan.free,
            "endpoint": fleet_endpoint and {"urls": plan.urls_of(fleet_endpoint), "models": plan.models()},
        }
    )


def _chosen_sizes(plan: Plan, service: Service) -> dict[str, object] | None:
    """By role, what `parallel: auto` chose."""
    with_auto = (pool for pool in service.pools if pool.pool in plan.choices)
    return {pool.role: plan.choices[pool.pool]._asdict() for pool in with_auto} or None


def with_more_findings(text: str, findings: Sequence[Mapping[str, object]]) -> str:
    """Adds findings from a later step to the text of a plan file."""
    whole = json.loads(text)
    return _as_text({**whole, "findings": [*whole["findings"], *findings]})


def _as_text(whole: dict[str, object]) -> str:
    return json.dumps(whole, indent=1) + "\n"


def _replica(replica: Replica) -> dict[str, object]:
    return {
        "name": replica.name,
        "role": replica.role,
        "parallel": dict(replica.layout.sizes),
        "endpoints": replica.endpoints,
        "memory": replica.memory and replica.memory.as_data(),
        "members": [member_data(member) for member in replica.members],
    }


class MemberData(TypedDict):
    """A member as the plan file shows it, with its secrets masked."""

    host: str
    address: str
    devices: list[int]
    container: ContainerSpec
    files: dict[str, str]
    setup: str
    processes: list[Command]


def member_data(member: Member) -> MemberData:
    masked = dict.fromkeys(sorted(member.service.secret_env), MASK)
    return {
        "host": member.host.name,
        "address": member.host.address,
        "devices": list(member.devices),
        "container": member.container,
        "files": dict(member.launch.files),
        "setup": member.service.setup,
        "processes": [{"argv": process.argv, "env": {**process.env, **masked}} for process in member.processes],
    }
