"""The inventory as the operator thinks of it, what the manual says that it means, and its variables."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Optional, Union

from .view import DECODE, ENGINE, PREFILL, ROUTER

IMAGE = "example.com/vllm-ascend:v0.23.0"
DEVICES_PER_HOST = 8
ENDPOINT_PORT = 8080


@dataclass(frozen=True)
class WrittenService:
    name: str
    # It outlasts a rename, so the referee knows a service by it.
    served_name: str
    release: str = "1"
    # The number of devices of one replica.
    size: int = 4
    # Without hosts it may run anywhere. With prefill and decode, the two sides take turns in the list.
    hosts: tuple = ()
    replicas: Optional[int] = None
    spares: tuple = ()
    is_split: bool = False
    has_pool: bool = False
    gateway_port: Optional[int] = None
    engine_key: Optional[str] = None
    client_key: Optional[str] = None
    max_unavailable: Union[int, str] = 1
    max_surge: Optional[int] = None
    rollback: Union[bool, str] = True
    gate: Optional[bool] = None
    pull: str = "missing"
    replaces: tuple = ()

    @property
    def roles(self):
        return (PREFILL, DECODE, ROUTER) if self.is_split else (ENGINE,)

    @property
    def front_role(self):
        """The role that clients call."""
        return self.roles[-1]

    def hosts_of(self, role):
        return {PREFILL: self.hosts[::2], DECODE: self.hosts[1::2]}.get(role, self.hosts)

    def count(self, role, size):
        """How many replicas it should have, if they are of that size."""
        if role == ROUTER:
            return 1
        return len(self.hosts_of(role)) * DEVICES_PER_HOST // size if self.replicas is None else self.replicas

    def may_lose(self, count):
        if isinstance(self.max_unavailable, int):
            return self.max_unavailable
        return max(count * int(self.max_unavailable.rstrip("%")) // 100, 1)

    def variables(self):
        rollout = {
            "max_unavailable": self.max_unavailable,
            "max_surge": self.max_surge,
            "rollback": self.rollback,
            "gate": self.gate,
        }
        written = {
            "engine": "vllm",
            "image": IMAGE,
            "model": "/data/m",
            "served_name": self.served_name,
            "env": {"RELEASE": self.release},
            "parallel": {"tp": self.size},
            "nodes": self.size // DEVICES_PER_HOST if self.size > DEVICES_PER_HOST else None,
            "hosts": list(self.hosts) or None,
            "replicas": self.replicas,
            "spares": list(self.spares) or None,
            "kv_pool": {} if self.has_pool else None,
            "gateway": self.gateway_port and {"port": self.gateway_port, "api_keys": [self.client_key]},
            "secret_env": self.engine_key and {"VLLM_API_KEY": self.engine_key},
            "rollout": _stated(rollout),
            "pull": self.pull,
            "replaces": list(self.replaces) or None,
        }
        if self.is_split:
            written.update({side: {"hosts": list(self.hosts_of(side))} for side in (PREFILL, DECODE)})
            # With this option, prefill answers only through a router.
            written[PREFILL]["args"] = {"additional-config": {"layer_sharding": ["o_proj"]}}
        return _stated(written)

    def __str__(self):
        plain = WrittenService(self.name, self.name)
        stated = (f"{key}={_words(value)}" for key, value in vars(self).items() if value != getattr(plain, key))
        return f"{self.name}({', '.join(stated)})"


def _stated(mapping):
    return {key: value for key, value in mapping.items() if value is not None}


def _words(value):
    return "+".join(value) if isinstance(value, tuple) else value


@dataclass(frozen=True)
class WrittenInventory:
    hosts: tuple
    gateway_hosts: tuple = ()
    # By served name.
    services: dict = field(default_factory=dict)
    # The fleet has an endpoint if it has this key.
    team_key: Optional[str] = None
    maintenance: frozenset = frozenset()
    # Each a host and a device.
    disabled: frozenset = frozenset()

    def with_service(self, service, **changes):
        return replace(self, services={**self.services, service.served_name: replace(service, **changes)})

    def addresses_of(self, service):
        """By each host and port at which clients call the service through a proxy, the key that they send."""
        ports = {service.gateway_port: service.client_key, self.team_key and ENDPOINT_PORT: self.team_key}
        return {(host, port): key for host in self.gateway_hosts for port, key in ports.items() if port}

    def is_withdrawn(self, replica):
        """Whether the operator has asked for the replica's host or device to be empty."""
        return not self.maintenance.isdisjoint(replica.hosts) or uses_any(replica, self.disabled)

    def room_for(self, service, size, taken):
        """How many more replicas certainly fit, if the devices in `taken` cannot be had."""
        others = (other for other in self.services.values() if other.served_name != service.served_name)
        closed = self.maintenance | {host for other in others for host in (*other.hosts, *other.spares)}
        group, taken = min(size, DEVICES_PER_HOST), taken | self.disabled
        free_groups = sum(
            all((host, device) not in taken for device in range(first, first + group))
            for host in service.hosts or self.hosts
            if host not in closed
            for first in range(0, DEVICES_PER_HOST, group)
        )
        return free_groups * group // size

    def host_variables(self, host):
        disabled = sorted(device for at, device in self.disabled if at == host)
        return _stated(
            {"ascend_maintenance": host in self.maintenance or None, "ascend_devices_disabled": disabled or None}
        )

    def settings(self):
        return {"ascend_endpoint": {"teams": {"all": {"keys": [self.team_key]}}}} if self.team_key else {}


def devices_of(replica):
    return {(host, device) for host in replica.hosts for device in replica.devices}


def uses_any(replica, devices):
    return bool(devices) and not devices.isdisjoint(devices_of(replica))


class Command(NamedTuple):
    """One playbook, as the operator runs it."""

    job: str = "deploy"
    # A service or a replica.
    only: Optional[str] = None
    limit: Optional[tuple] = None
    # Those of prune, failover, failback and allow_downtime that are true.
    switches: tuple = ()

    def settings(self):
        return _stated({"ascend_only": self.only, **{f"ascend_{switch}": True for switch in self.switches}})

    def __str__(self):
        words = [f"{self.job}.yml", *(f"-e {name}={value}" for name, value in self.settings().items())]
        return " ".join([*words, *([f"--limit {','.join(self.limit)}"] if self.limit else [])])


class Outcome(NamedTuple):
    """How a run ended, as its operator sees it."""

    was_killed: bool
    has_failed: bool
    # The codes of the findings that it showed, and of the errors among them.
    findings: frozenset
    errors: tuple

    @property
    def is_success(self):
        return not self.was_killed and not self.has_failed

    def says(self, code):
        return code in self.findings

    def __str__(self):
        return "killed" if self.was_killed else f"fails with {', '.join(self.errors)}" if self.has_failed else "exit 0"
