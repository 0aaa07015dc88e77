"""Reads each engine's process that the hosts found, and puts the processes together into replicas."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ...module_utils._containers.survey import FoundContainer, FoundProcess, SurveyedSettings
from ...module_utils._messages import Container
from .._engines import engine_named
from .._inventory import addresses
from .._inventory.hosts import Host
from .._inventory.values import BadValue
from .._planner.engine import Engine
from .._planner.running import NotUnderstood, ProcessReading
from .._words import counted, id_ranges, listed, natural_order

# Takes a host's name, a container's name, and why that container is not imported.
LeaveOut = Callable[[str, str, str], None]


@dataclass(frozen=True)
class EngineProcess:
    """One process of an engine."""

    host: Host
    container: Container
    settings: SurveyedSettings
    process: FoundProcess
    reading: ProcessReading
    no_way_back: str | None

    @property
    def engine(self) -> Engine:
        engine: Engine = engine_named(self.process["engine"])
        return engine


@dataclass(frozen=True)
class FoundReplica:
    # In the order of their ranks. A host may have several.
    processes: Sequence[EngineProcess]
    # The same on each host.
    devices: tuple[int, ...]

    @property
    def members(self) -> list[EngineProcess]:
        """The first process of each host, the leader first."""
        return [next(found for found in self.processes if found.host.name == host) for host in self.hosts]

    @property
    def hosts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(found.host.name for found in self.processes))


@contextmanager
def leaving_out(places: Sequence[tuple[str, str]], leave_out: LeaveOut) -> Iterator[None]:
    """Leaves out the containers that cannot be read, so that the others are still imported. Each has its host."""
    try:
        yield
    except NotUnderstood as reason:
        why = str(reason)
    except BadValue as problem:
        why = f"has a setting that {problem.message}"
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        why = f"has settings of a form that is not known ({type(error).__name__}: {error})"
    else:
        return
    for host, name in dict.fromkeys(places):
        leave_out(host, name, why)


def places_of(processes: Sequence[EngineProcess]) -> list[tuple[str, str]]:
    return [(found.host.name, found.container["name"]) for found in processes]


def find_replicas(
    hosts: Mapping[str, Host], containers: Mapping[str, Sequence[FoundContainer]], leave_out: LeaveOut
) -> list[FoundReplica]:
    by_address = {name: name for name in hosts}
    by_address.update({address: name for name, host in hosts.items() for address in host.facts["addresses"]})
    processes = [
        found
        for name in sorted(containers, key=natural_order)
        for container in sorted(containers[name], key=lambda found: natural_order(found["container"]["name"]))
        for found in _read(hosts[name], container, leave_out)
    ]
    # A name that only the hosts can resolve stands for the leader that was given it too.
    for found in processes:
        if found.reading.meets_at and found.reading.rank == 0:
            by_address.setdefault(found.reading.meets_at[0], found.host.name)
    groups: dict[object, list[EngineProcess]] = {}
    for found in processes:
        groups.setdefault(_meeting_place(found, by_address), []).append(found)
    replicas = []
    for group in groups.values():
        with leaving_out(places_of(group), leave_out):
            replicas.append(_replica(sorted(group, key=lambda found: found.reading.rank)))
    return replicas


def _read(host: Host, found: FoundContainer, leave_out: LeaveOut) -> Iterator[EngineProcess]:
    container, settings, engines = found["container"], found["settings"], found["engines"]
    if found["problem"]:
        leave_out(host.name, container["name"], f"cannot be read: {found['problem']}")
    elif not engines and (used := _used(host, found["pids"])):
        why = f"uses devices {id_ranges(used)}, but with no engine that can be imported"
        leave_out(host.name, container["name"], why)
    elif not engines and container["devices"]:
        leave_out(host.name, container["name"], "was given devices, but runs no engine now")
    for process in engines if settings else ():
        with leaving_out([(host.name, container["name"])], leave_out):
            beside = [other for other in engines if other["engine"] == process["engine"]]
            if (reading := engine_named(process["engine"]).read_process(process, beside)) and settings:
                yield EngineProcess(host, container, settings, process, reading, found["no_way_back"])


def _meeting_place(found: EngineProcess, hosts_by_address: Mapping[str, str]) -> object:
    if found.reading.meets_at is None:
        return id(found)
    address, port = found.reading.meets_at
    is_here = found.reading.rank == 0 or addresses.is_loopback(address) or address == "localhost"
    return found.engine.name, found.host.name if is_here else hosts_by_address.get(address, address), port


def _replica(group: Sequence[EngineProcess]) -> FoundReplica:
    leader = group[0].reading
    if leader.rank or not leader.devices:
        where = addresses.endpoint(*leader.meets_at) if leader.meets_at else "another host"
        raise NotUnderstood(f"follows a leader at {where}, which was not found or not understood")
    expected = leader.processes or len(group)
    if len(group) != expected or leader.devices % expected:
        seen = listed(dict.fromkeys(found.host.name for found in group))
        wanted = counted(expected, "member") if leader.processes else counted(leader.devices, "device")
        raise NotUnderstood(f"is part of a replica of {wanted}, and {len(group)} were found, on {seen}")
    by_host: dict[str, list[int]] = {}
    for found in group:
        by_host.setdefault(found.host.name, []).extend(_devices(found, leader.devices // expected))
    different = {tuple(sorted(devices)) for devices in by_host.values()}
    if len(different) > 1:
        raise NotUnderstood("is part of a replica whose device ids differ between its hosts, as a service's cannot")
    return FoundReplica(group, different.pop())


def _devices(found: EngineProcess, count: int) -> Sequence[int]:
    """The driver knows best, but lists no processes while the engine starts. An old driver never lists them."""
    used, reading = _used(found.host, found.process["pids"]), found.reading
    if len(used) == count:
        return used
    if reading.device_ids:
        return reading.device_ids
    visible, chosen = found.process["visible_devices"], found.process["env"].get("ASCEND_RT_VISIBLE_DEVICES")
    try:
        visible = [visible[int(position)] for position in chosen.split(",")] if chosen else visible
        return [visible[position] for position in reading.positions or range(count)]
    except (IndexError, ValueError):
        raise NotUnderstood(f"needs {counted(count, 'device')} on this host, and does not see them") from None


def _used(host: Host, pids: Sequence[int]) -> list[int]:
    return [device["id"] for device in host.npu["devices"] if not set(device["pids"]).isdisjoint(pids)]
