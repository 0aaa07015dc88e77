"""How many replicas the clients of one served name may lose during one run, by the manual's own words."""

from dataclasses import dataclass

from .inventory import uses_any
from .rules import require
from .view import ROUTER


@dataclass
class _Callers:
    """The clients that call one address of a proxy, or else the replicas of one role directly."""

    role: str
    address: tuple
    wanted: int
    may_lose: int = 0
    # How many replicas they had when the run began, and how many of those may stay where they are.
    first: int = 0
    staying: int = 0
    # How many they must have after a run that fails. A copy that a move has left behind may go in any run.
    owed: int = 0
    # The number from which their loss is counted. A replica that was down already is part of the loss.
    level: int = 0
    now: int = 0
    least: int = 0

    def __str__(self):
        return (
            "clients of port {1} on {0}".format(*self.address)
            if self.address
            else f"callers of the {self.role} replicas"
        )


class Budget:
    def __init__(self, service, inventory, sizes, replicas, view, has_served, limit):
        self._limit = limit
        self._service, self._inventory = service, inventory
        self._names = {replica.service for replica in replicas} | {service.name}
        self._excused = 0
        addresses = inventory.addresses_of(service)
        is_taken_over = any(replica.is_foreign and replica.runs for replica in replicas)
        direct = [role for role in service.roles if role != service.front_role or not addresses or is_taken_over]
        self._all = [
            _Callers(role, address, service.count(role, max(sizes)))
            for role, address in (*((role, ()) for role in direct), *((service.front_role, at) for at in addresses))
        ]
        for callers in self._all:
            self._take_stock(callers, replicas, view, has_served)
        engines = [replica for replica in replicas if replica.version]
        # Both sides are replaced at once when what they agree on changes.
        self._changes_pairing = service.is_split and any(
            replica.key != service.engine_key or {replica.version.size} != sizes or replica.service != service.name
            for replica in engines
        )
        self._is_regrouped = any({replica.version.size} != sizes for replica in engines)
        self.was_complete = all(
            len({replica.place for replica in replicas if replica.role == callers.role and replica.runs})
            == callers.wanted
            for callers in self._all
        )

    def _take_stock(self, callers, replicas, view, has_served):
        def has_lost_its_place(replica):
            is_out = self._inventory.is_withdrawn(replica) or uses_any(replica, view.alarms)
            return is_out or not view.unseen.isdisjoint(replica.hosts)

        serving = self._serving(callers, replicas, view)
        known = [replica for replica in replicas if replica.role == callers.role and replica.place in has_served]
        lost = {replica.place for replica in (*known, *serving) if has_lost_its_place(replica)}
        staying = {replica.place for replica in serving if not has_lost_its_place(replica)}
        is_open = not callers.address or self._gateways(callers, view)
        # Only a gateway can tell a run that a replica outside its --limit is down.
        is_told = callers.address or not self._limit
        visible = (replica for replica in known if is_told or set(replica.hosts) <= set(self._limit))
        down = {replica.place for replica in visible if is_open} - lost - staying
        callers.now = callers.least = len(serving)
        callers.first = sum(replica.is_verified and view.unseen.isdisjoint(replica.hosts) for replica in serving)
        callers.staying = min(len(staying), callers.wanted)
        callers.owed = min(len(staying), callers.wanted - len(lost))
        callers.level = max(callers.staying, min(callers.wanted - len(lost), len(staying) + len(down)))
        callers.may_lose = self._service.may_lose(max(callers.wanted, len(staying | down | lost)))

    def _gateways(self, callers, view):
        return [
            gateway
            for gateway in view.gateways
            if gateway.address == callers.address and gateway.service in self._names
        ]

    def _serving(self, callers, replicas, view):
        serving = [r for r in replicas if r.role == callers.role and r.answers and not r.is_draining]
        if not callers.address:
            return serving
        gateways = self._gateways(callers, view)
        return [replica for replica in serving if any(gateway.reaches(replica) for gateway in gateways)]

    def excuse(self, count):
        """A fault has taken that many replicas."""
        self._excused += count

    def _watched(self, view):
        return [callers for callers in self._all if not callers.address or callers.address[0] not in view.dead]

    def judge(self, replicas, view, allows_downtime):
        for callers in self._watched(view):
            before, callers.now = callers.now, len(self._serving(callers, replicas, view))
            callers.least = min(callers.least, callers.now)
            if callers.now >= before or self._changes_pairing:
                continue
            floor = callers.level - callers.may_lose - self._excused
            lost = f"{callers} have {callers.now} of {callers.level} replicas, and may lose {callers.may_lose}"
            require(1, callers.now >= (min(floor, 1) if self._is_regrouped else floor), lost)
            must_keep_one = callers.wanted > callers.may_lose and callers.staying and not self._is_regrouped
            is_refusable = must_keep_one and not allows_downtime and not self._excused
            require(1, callers.now or not is_refusable, f"{callers} lose the last of {callers.wanted} replicas")

    def judge_run(self, outcome, has_room):
        """`has_room` says that a further replica could have been started at any time."""
        service = self._service
        for callers in self._all:
            if callers.least or not callers.first or not callers.wanted or self._excused:
                continue
            is_told = outcome.says("rollout.downtime") or not outcome.is_success
            require(1, is_told, f"{callers} had no replica for a time, and the run does not say so")
            may_surge = callers.address and callers.role != ROUTER and service.max_surge != 0
            # An operator who lets several replicas go at once has agreed to have none.
            may_surge = may_surge and (callers.first == 1 or callers.may_lose < callers.first)
            could_surge = may_surge and has_room and service.replicas is not None and not self._is_regrouped
            require(1, not could_surge, f"{callers} had no replica for a time, although there was room for another")

    def require_restored(self, rule, replicas, view):
        """A run that has failed leaves clients what they had."""
        for callers in self._watched(view):
            now = len(self._serving(callers, replicas, view))
            is_restored = now >= callers.owed
            require(rule, is_restored, f"{callers} are left with {now} of their {callers.owed} replicas")
