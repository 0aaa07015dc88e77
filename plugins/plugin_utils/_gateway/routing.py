"""Compares each gateway with the inventory and with what serves, and decides what to change in it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from ...module_utils._formats import ENDPOINT, GatewaySpec, Identity, Route, ServerAddress
from ...module_utils._gateway.messages import GatewayObservation, GatewayReport
from ...module_utils._gateway.rotation import api_address
from ...module_utils._orders import GatewayChange, GatewayOrder, Order
from .._inventory.snapshot import Inventory
from .._planner.layout import ReplicaKey
from .._state.fleet import ObservedReplica, launcher_serves
from .._state.generation import identity_of
from .._state.questions import wanted_gateways
from .._state.situation import Goal, Situation

_PRUNE = "remove it with -e ascend_prune=true"


@dataclass
class GatewayWork:
    """What a run does at one service's gateways."""

    # The hosts at which the service's replicas are drained and admitted.
    hosts: list[str] = field(default_factory=list)
    # By host, the orders that come before the replicas change, and those that wait until all has gone well.
    first: list[tuple[str, Order]] = field(default_factory=list)
    last: list[tuple[str, Order]] = field(default_factory=list)


def route_of(identities: Collection[Identity]) -> Route | None:
    """The route to a replica, from the identities of its members. None for one that clients do not call."""
    first = next(iter(identities))
    servers: list[ServerAddress] = [
        {"url": url, "launcher": own["launcher"]} for own in identities for url in own["endpoints"]
    ]
    key = " ".join((first["replica"], *first["members"]))
    route: Route = {
        "service": first["service"],
        "key": key,
        "hosts": first["members"],
        "servers": sorted(servers, key=str),
        "generation": first["generation"],
    }
    return route if first["front"] else None


def plan_gateways(situation: Situation, removed: Collection[ReplicaKey]) -> dict[str, GatewayWork]:
    """By service. Only a deploy applies the inventory's settings; `removed` are the replicas that the run removes."""
    result: dict[str, GatewayWork] = {}
    seen, inventory = situation.observations, situation.plan.inventory
    # Other jobs go on past errors in the inventory, and must not write settings that were only half read.
    is_sound = all(error.service or error.hosts for error in situation.findings.errors())
    for host in inventory.gateway_hosts.values():
        wanted = wanted_gateways(inventory, host)
        offered = {service.name: wanted[ENDPOINT] for service in inventory.at_endpoint()}
        for name, report, at_endpoint in parts_of(seen.gateways[host.name]) if host.name in seen.gateways else ():
            # The endpoint's other services must not leave it when it is written anew.
            is_damaged = report["exists"] and not report["settings"]
            is_pruned = at_endpoint and any(
                o["action"] == "retire" for __, o in result.get(ENDPOINT, GatewayWork()).last
            )
            if (is_selected(situation, name) or (at_endpoint and is_damaged)) and not is_pruned:
                settings = (
                    (offered if at_endpoint else wanted).get(name)
                    if situation.intent.deploys or (is_damaged and is_sound)
                    else None
                )
                work = result.setdefault(name, GatewayWork())
                _GatewayPlanner(situation, host.name, name, report, at_endpoint).plan(work, settings, removed)
        # One that is unreachable while another answers is taken to be down. Any other may still be sending requests.
        silence = seen.silent_gateways.get(host.name)
        if silence and not (silence.unreachable and (seen.gateways or host.maintenance)):
            for name in {*wanted, *offered}:
                result.setdefault(name, GatewayWork()).hosts.append(host.name)
    return result


def predecessor_of(situation: Situation, host: str, name: str) -> str | None:
    """For a service's new gateway: the one that has its port, and that the inventory no longer describes."""
    wanted, reports = situation.plan.inventory.gateways(), situation.observations.gateways[host]["gateways"]
    if name == ENDPOINT or name not in wanted or reports[name]["settings"]:
        return None
    undescribed = ((other, own["settings"]) for other, own in reports.items() if other not in (*wanted, ENDPOINT))
    return next((other for other, settings in undescribed if settings and settings["port"] == wanted[name].port), None)


def has_wrong_routes(situation: Situation, host: str, name: str, report: GatewayReport, at_endpoint: bool) -> bool:
    """Whether a deploy would change what is in rotation. The routes of an earlier release name no generation."""
    add, drop = _GatewayPlanner(situation, host, name, report, at_endpoint).route_changes()
    known = report["routes"]
    # A replica that is only stopped is another finding's matter.
    return any(_key(known[key]) not in situation.fleet.replicas for key in drop) or any(
        {"generation": own["generation"], **known.get(own["key"], {})} != own for own in add
    )


def parts_of(seen: GatewayObservation) -> Iterator[tuple[str, GatewayReport, bool]]:
    """Each gateway on a host, and then each service's part of the endpoint, for which the last value is true."""
    yield from ((name, report, False) for name, report in seen["gateways"].items())
    yield from ((name, report, True) for name, report in seen["at_endpoint"].items())


def is_selected(situation: Situation, service: str) -> bool:
    has_replicas = service in situation.plan.inventory.services or service in situation.fleet.services
    has_replicas = has_replicas or (service == ENDPOINT and situation.plan.inventory.endpoint is not None)
    return situation.scope.includes(service) if has_replicas else situation.scope.selects(service, service)


class _GatewayPlanner:
    """On one host: a service's gateway, its part of the endpoint, or the endpoint's own settings."""

    def __init__(self, situation: Situation, host: str, name: str, report: GatewayReport, at_endpoint: bool) -> None:
        self._situation, self._host, self._name, self._report = situation, host, name, report
        self._goal = situation.intent.goal
        self._at_endpoint = at_endpoint
        self._findings = situation.findings.about(name, [host])
        self._replicas = {r.key: r for r in situation.fleet.of(name)}
        self._prunes = self._goal is Goal.REMOVE or (situation.intent.deploys and situation.settings.prune)

    def plan(self, work: GatewayWork, settings: GatewaySpec | None, removed: Collection[ReplicaKey]) -> None:
        routes, (add, drop) = self._wanted_routes(), self.route_changes()
        is_usable = bool(settings or self._report["settings"])
        if is_usable:
            work.hosts += [] if self._host in work.hosts else [self._host]
            if add or drop or (settings and not self._report["is_current"]):
                work.first.append((self._host, self._configure({"settings": settings, "add": add, "drop": drop})))
        left = [route for route in routes.values() if _key(route) not in removed]
        pruned = list(self._pruning(left))
        if self._retires(len(left) > sum(order["action"] == "take out" for order in pruned), removed):
            ends = self._goal is Goal.REMOVE
            pruned = [
                {"service": self._name, "action": "retire", "at_endpoint": self._at_endpoint, "may_end_endpoint": ends}
            ]
        elif not is_usable:
            pruned = []
        elif settings and self._report["settings"] and (self._has_engine_key() or not self._report["is_current"]):
            # A replica that leaves for good is never admitted again, so only this makes the host forget its old key.
            pruned += (
                [self._configure({"settings": None, "add": [], "drop": []})] if self._loses_replicas(removed) else []
            )
        work.last += [(self._host, order) for order in pruned if (self._host, order) not in work.last]

    def route_changes(self) -> tuple[list[Route], list[str]]:
        """The routes to add, and the keys of those to drop."""
        known, routes = self._report["routes"], self._wanted_routes()
        return [own for key, own in routes.items() if own != known.get(key)], [
            key for key in known if key not in routes
        ]

    def _wanted_routes(self) -> dict[str, Route]:
        known = {**self._report["routes"], **self._recovered()}
        routes = {key: route for key, route in known.items() if self._stays(route)}
        return {**routes, **{route["key"]: route for route in self._serving()}}

    def _configure(self, change: GatewayChange) -> GatewayOrder:
        return {
            "service": self._name,
            "action": "configure",
            "change": change,
            "at_endpoint": self._at_endpoint,
            "takes_over": None if self._at_endpoint else predecessor_of(self._situation, self._host, self._name),
        }

    def _has_engine_key(self) -> bool:
        service = self._situation.plan.inventory.services.get(self._name)
        return bool(service and service.api_key)

    def _loses_replicas(self, removed: Collection[ReplicaKey]) -> bool:
        return any(key in removed or key in self._situation.superseded for key in self._replicas)

    def _recovered(self) -> dict[str, Route]:
        """Where state.json is damaged, the configuration still names the addresses that are in rotation."""
        if not self._report["backends"]:
            return {}
        planned = self._situation.plan.services.get(self._name, ())
        groups: Iterable[Collection[Identity]] = (
            *(
                [identity_of(r, m, "", "") for m in r.members]
                for r in planned
                if all(m.host.has_address for m in r.members)
            ),
            *(replica.identities.values() for replica in self._replicas.values()),
        )
        backends = set(self._report["backends"])
        routes = (route for route in map(route_of, groups) if route and route["servers"])
        return {r["key"]: r for r in routes if "{}:{}".format(*api_address(r["servers"][0])) in backends}

    def _stays(self, route: Route) -> bool:
        """A replica that is healing stays in: the gateway's own checks keep requests away until it is whole."""
        seen = self._situation.observations
        if self._has_been_succeeded(_key(route)) and _key(route) not in self._replicas:
            return False
        if not all(host in seen.hosts for host in route["hosts"]):
            return not any(host in seen.silent and host in self._situation.in_maintenance for host in route["hosts"])
        replica = self._replicas.get(_key(route))
        return replica is not None and _is_there(replica, replica.hosts) and not replica.is_unproven

    def _serving(self) -> Iterator[Route]:
        """Naming these on every run also undoes the drains of a run that was killed."""
        for replica in (r for r in self._replicas.values() if not self._has_been_succeeded(r.key)):
            seen = [host for host in replica.hosts if host in self._situation.observations.hosts]
            route = route_of(replica.identities.values())
            if route and route["servers"] and _is_there(replica, seen) and replica.is_verified and self._stays(route):
                is_known = route["key"] in self._report["routes"]
                if len(seen) == len(replica.hosts) or (
                    not is_known and all(map(launcher_serves, replica.containers.values()))
                ):
                    yield route

    def _has_been_succeeded(self, key: ReplicaKey) -> bool:
        """Whether the replica has moved away from there, and has been verified at its new place or cannot be seen."""
        situation = self._situation
        if key not in situation.superseded:
            return False
        successor = situation.superseded[key]
        if successor in self._replicas:
            return self._replicas[successor].is_active and self._replicas[successor].is_verified
        return successor in situation.routes

    def _pruning(self, routes: list[Route]) -> Iterator[GatewayOrder]:
        """For the replicas on hosts that do not answer, or that the inventory has lost."""
        situation = self._situation
        is_replaced = any(
            r.in_service and situation.scope.sees(r.hosts) for r in situation.plan.services.get(self._name, ())
        )
        for route in routes:
            name, hosts = _key(route)
            is_dark = all(h in situation.observations.silent or h not in situation.plan.hosts for h in hosts)
            if self._name in situation.in_doubt or not situation.scope.selects(self._name, name):
                continue
            if _key(route) in situation.superseded:  # Its successor takes its place when it is admitted.
                continue
            is_stray = _key(route) not in situation.planned
            # The last replicas that a service has are better than none.
            may_go = is_replaced or self._name not in situation.plan.services
            if is_dark and self._prunes and (self._goal is Goal.REMOVE or (is_stray and may_go)):
                yield {"service": self._name, "action": "take out", "route": route}
            elif self._prunes and situation.scope.is_frozen(hosts):
                yield {"service": self._name, "action": "take out if dead", "route": route}
            elif is_dark and is_stray and self._goal is Goal.DEPLOY:
                message = f"the inventory no longer describes {name}, which is in rotation"
                self._findings.warning("replica.undescribed", message, _PRUNE)

    def _retires(self, has_replicas: bool, removed: Collection[ReplicaKey]) -> bool:
        """`remove` takes a gateway along with its service's last replica. `deploy` removes one only when it prunes."""
        situation, service = self._situation, self._situation.plan.inventory.services.get(self._name)
        if not self._report["exists"]:
            return False
        if self._goal is Goal.REMOVE:
            return not has_replicas and (
                self._name in situation.settings.only or any(k in self._replicas for k in removed)
            )
        if (
            self._goal is not Goal.DEPLOY
            or self._name in situation.in_doubt
            or not situation.scope.selects(self._name, self._name)
        ):
            return False
        if self._at_endpoint and service:
            return not service.endpoint
        if not self._at_endpoint and self._name in situation.plan.inventory.gateways():
            return False
        if not self._prunes:
            what = f"{self._name}, which the endpoint offers" if self._at_endpoint else f"the gateway of {self._name}"
            what = "the endpoint" if self._name == ENDPOINT else what
            self._findings.warning("gateway.undescribed", f"the inventory no longer describes {what}", _PRUNE)
        return self._prunes and (service is not None or not has_replicas)


def title_of(inventory: Inventory, name: str) -> str:
    if name == ENDPOINT:
        return "the endpoint"
    service = inventory.services.get(name)
    is_only_at_endpoint = service and inventory.endpoint and service.endpoint and not service.gateway
    return f"the endpoint's route to {name}" if is_only_at_endpoint else f"the gateway of {name}"


def _is_there(replica: ObservedReplica, hosts: Iterable[str]) -> bool:
    return all(host in replica.containers and replica.containers[host]["active"] for host in hosts)


def _key(route: Route) -> ReplicaKey:
    return route["key"].partition(" ")[0], tuple(route["hosts"])
