"""Moves replicas that have a place: off places that are lost or out of service, home from spares, or for a surge."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from ..._inventory.service import SIDES
from ..._words import listed
from ..layout import Layout, Place, Slot
from ..shapes import kind_of
from . import packing
from .fleet_rooms import FleetRooms
from .pool import Pool, standing_in
from .rooms import Need, Tier


def move_replicas(pools: Sequence[Pool], fleet: FleetRooms) -> None:
    """Where replicas compete for the last free devices, those that have lost their place come before a surge."""
    movers = [_Mover(pool, fleet) for pool in pools]
    if fleet.circumstances.moves:
        for mover in movers:
            mover.leave_bad_places()
        if fleet.circumstances.failback:
            for mover in movers:
                mover.go_home()
    for mover in movers:
        mover.surge()


class _Mover:
    """Moves the replicas of one pool, by replacing them in its `layouts`."""

    def __init__(self, pool: Pool, fleet: FleetRooms) -> None:
        self._pool = pool
        self._service = pool.service
        self._fleet = fleet
        self._circumstances = fleet.circumstances

    def leave_bad_places(self) -> None:
        failover = self._circumstances.failover
        for position, layout in enumerate(self._pool.layouts):
            bad = [
                slot
                for slot in layout.slots
                if slot.host.out_of_service(slot.devices) or (failover and self._fleet.is_lost(slot))
            ]
            if bad and (failover or self._moves_unnoticed()) and self._may_move(layout):
                self._pool.layouts[position] = self._away_from(layout, bad)

    def go_home(self) -> None:
        pool = self._pool
        for position, layout in enumerate(pool.layouts):
            runs_on_spare = pool.is_on_spare(layout) and layout.key in pool.residents
            if runs_on_spare and self._may_move(layout) and (home := self._home_of(layout)):
                pool.layouts[position] = self._moved(layout, home)

    def surge(self) -> None:
        for position, layout in enumerate(self._pool.layouts):
            if layout.key in self._circumstances.surging and (place := self._whole_place(layout, Tier.FREE)):
                self._pool.layouts[position] = self._moved(layout, place)

    def _moved(self, layout: Layout, place: Place) -> Layout:
        moved = self._pool.new_layout(place, layout)
        if self._pool.is_on_spare(moved):
            moved = standing_in(replace(moved, given_name=layout.name), layout.home or layout.hosts)
        self._fleet.chosen.add(moved.key)
        return moved

    def _may_move(self, layout: Layout) -> bool:
        """This run could not take a replica away from a host outside --limit."""
        is_in_reach = not any(host in self._circumstances.outside_limit for host in layout.hosts)
        return is_in_reach and self._circumstances.selects(self._service.name, layout.name)

    def _moves_unnoticed(self) -> bool:
        """Whether a move costs clients nothing more than stopping the replica would."""
        if self._service.role in SIDES and not self._service.is_front:
            # The routers restart to learn the new address, which cuts their requests.
            return not any(layout.in_service for layout in self._pool.layouts)
        return self._pool.is_behind_gateway or not self._service.is_front

    def _away_from(self, layout: Layout, bad: Sequence[Slot]) -> Layout:
        """Returns the replica at a new place, or unchanged if there is no place for it."""
        pool, circumstances = self._pool, self._circumstances
        if circumstances.failover and len(circumstances.unreachable) > len(self._fleet.hosts) / 2:
            message = "this run cannot reach most of the fleet, so it moves nothing"
            pool.findings.refuse("spare.none", message, "check the controller's own network")
            return layout
        if place := self._better_place(layout, bad):
            return self._moved(layout, place)
        # A service that fills its hosts and has no spares has asked for no other place.
        if circumstances.failover and (self._service.spares or not pool.fills_its_hosts):
            hosts = listed(slot.host.name for slot in bad)
            message = f"{layout.name} has lost its place on {hosts}, and no other is free and fit to take it"
            fix = "mend the host, free some devices, or add a host or a spare with the same hardware"
            pool.findings.refuse("spare.none", message, fix)
        return layout

    def _better_place(self, layout: Layout, bad: Sequence[Slot]) -> Place | None:
        """Looks on the service's own hosts, and then on its spares.

        A replica serves on during a move only if all of its members move. That takes more hosts, so on spares it is
        done only for the last replica that serves.
        """
        serving = [resident.key for resident in self._pool.residents.values() if resident.serves]
        for worst, must_serve_on in ((Tier.FREE, layout.key in serving), (Tier.SPARE, serving == [layout.key])):
            if must_serve_on:
                place = self._whole_place(layout, worst) or self._with_other_members(layout, bad, worst)
            else:
                place = self._with_other_members(layout, bad, worst) or self._whole_place(layout, worst)
            if place:
                return place
        return None

    def _whole_place(self, layout: Layout, worst: Tier) -> Place | None:
        """Finds new devices for every member."""
        others = Counter(host for other in self._pool.layouts if other is not layout for host in other.hosts)
        need = replace(self._pool.need(1), present=others, familiar=self._familiar_on_spares(layout))
        return self._find(need, worst)

    def _with_other_members(self, layout: Layout, bad: Sequence[Slot], worst: Tier) -> Place | None:
        """Finds new hosts for the `bad` members alone. The other members keep their devices."""
        good = [slot for slot in layout.slots if slot not in bad]
        if not good:
            return None
        need = self._pool.need(1)
        taken = {slot.host.name for slot in good}
        need = replace(
            need,
            nodes=len(bad),
            # Where the operator has said which hosts go together, only a spare may join them.
            hosts=() if need.groups else [host for host in need.hosts if host not in taken],
            spares=[host for host in need.spares if host not in taken],
            groups=(),
            kind=kind_of(good[0].host),
            familiar=self._familiar_on_spares(layout),
        )
        found = self._find(need, worst)
        if found is None:
            return None
        stand_ins = iter(found)
        return tuple(next(stand_ins) if slot in bad else slot for slot in layout.slots)

    def _familiar_on_spares(self, layout: Layout) -> dict[str, Collection[int]]:
        """On a spare a replica takes the same devices if it can, so that its ports stay."""
        return dict.fromkeys(self._service.spares, layout.slots[0].devices[:1])

    def _home_of(self, layout: Layout) -> Place | None:
        """Finds a place on the service's own hosts for a replica that runs on spares."""
        pool, shape = self._pool, self._pool.shape
        if not pool.fills_its_hosts:
            on_spares = [slot for slot in layout.slots if slot.host.name in self._service.spares]
            need = replace(pool.need(1), spares=(), familiar=pool.places_named([layout.name]))
            return self._find(need, Tier.RECLAIMED) or self._with_other_members(layout, on_spares, Tier.FREE)
        places = shape.places_in([[shape.territory.slots[host] for host in layout.home]])
        home = next(place for place in places if shape.layout_at(place).name == layout.name)
        is_usable = all(
            slot.host.seen and not slot.host.out_of_service(slot.devices) and not self._fleet.is_lost(slot)
            for slot in home
        )
        return home if is_usable else None

    def _find(self, need: Need, worst: Tier) -> Place | None:
        """Takes a place out of the fleet's rooms. A replica moves only to hosts that this run can see."""
        need = replace(need, unfit={*need.unfit, *self._circumstances.outside_limit})
        if self._pool.fills_its_hosts:  # Its own hosts are full, except for places that wait for their replicas.
            need = replace(need, hosts=(), groups=())
        spots = packing.pack([need], self._fleet.rooms, worst)[need]
        return self._pool.as_place(spots[0]) if spots else None
