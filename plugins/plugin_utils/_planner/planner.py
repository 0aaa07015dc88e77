"""Makes the plan from the inventory and the facts that the hosts reported."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from ...module_utils._containers.labels import pool_name
from ...module_utils._facts import HostFacts, Npu, Weights
from ...module_utils._findings import Findings
from ...module_utils._weights.model_files import CONFIG
from .._inventory.device_pool import with_pool_addresses
from .._inventory.hosts import Host, resolve_host
from .._inventory.service import KV_MASTER, SIDES, Service
from .._inventory.snapshot import Inventory
from .._words import natural_order
from . import adjustments, checks, conflicts, container, exec_limits, gateways, memory, recipe_checks, updates
from .auto import Running, Sizer
from .engine import engine_of
from .layout import LAUNCHER_PORT, Layout, Slot, Split
from .model import Model
from .placement import Circumstances, PlacementRequest, Resident, place, replicas_without_room
from .placement.hardware import Assignment, choose_hardware
from .placement.rooms import UNSHARED
from .plan import ChosenSizes, Member, Plan, Replica
from .shapes import Shape, Territory, in_chunks, shape_of

# Given the name of a pool: its replicas that are on the hosts already.
RunningReplicas = Callable[[str], Sequence[Running]]

# Hardware that cannot hold a single replica counts as so many replicas without room, which is worse than any shortage.
_NO_REPLICA_FITS = 1_000_000


def make_plan(inventory: Inventory, observations: Mapping[str, HostFacts] | None = None) -> Plan:
    """The plan for a fleet on which nothing runs."""
    planner = Planner(
        inventory, observations, circumstances_for=lambda wanted: Circumstances(), running=lambda pool: ()
    )
    return planner.plan(planner.inventory, Circumstances(), running=lambda pool: ())


def with_defaults(replica: Replica, defaults: int, owner: str) -> Replica:
    """Returns what the release with that version of the defaults makes of the same replica."""
    if defaults == replica.service.defaults:
        return replica
    model = replace(replica.layout.model, is_literal=defaults == 1)
    layout = replace(replica.layout, service=replica.service.with_defaults(defaults), model=model)
    members = [
        replace(member, build=before.build, image_id=before.image_id)
        for member, before in zip(_members(layout, owner, Findings()), replica.members)
    ]
    return replace(replica, layout=layout, members=members)


def _members(layout: Layout, owner: str, findings: Findings) -> list[Member]:
    engine, newest = engine_of(layout.service), max(layout.service.on(host).version for host in layout.hosts)
    members = [
        Member(
            host=slot.host,
            devices=slot.devices,
            service=layout.service.on(slot.host.name),
            launch=launch,
            container=container.build(layout, slot, launch, owner, findings),
            launcher_port=layout.internal_port(LAUNCHER_PORT, slot),
        )
        for slot, launch in zip(layout.slots, engine.launch(layout, engine.findings_for(newest, findings)))
    ]
    return adjustments.applied(layout, members) if layout.service.adjustments else members


def _budget(layout: Layout, members: Sequence[Member]) -> memory.Budget | None:
    """Returns the memory budget of the member that has the least room."""
    budgets = (memory.budget(layout, member.launch.demand) for member in members if member.launch.demand)
    return max(filter(None, budgets), key=lambda found: found.cache_gib - found.gib, default=None)


class _Sized(NamedTuple):
    """A pool whose replicas have their size, and as yet no place."""

    request: PlacementRequest
    # The model as `model_config` describes it.
    stated_model: Model


class Planner:
    """Sizes, places and checks the services. Without observations, defaults fill in what the inventory leaves out."""

    def __init__(
        self,
        inventory: Inventory,
        observations: Mapping[str, HostFacts] | None,
        circumstances_for: Callable[[Inventory], Circumstances],
        running: RunningReplicas,
    ) -> None:
        # Whether the hosts were asked, and the facts of the hosts that answered.
        self._live = observations is not None
        self._seen = observations or {}
        self._territories: dict[object, Territory] = {}
        self._choices: dict[str, ChosenSizes] = {}
        self.inventory = inventory
        names = sorted(inventory.snapshot.hosts, key=natural_order)
        self.hosts = {name: self._host(name) for name in names}
        if not self._live:
            self.hosts.update(with_pool_addresses(self.hosts.values(), self.hosts, (), inventory.findings))
        known = {name: host.hardware for name, host in self.hosts.items() if not self._live or host.npu["hardware"]}
        chosen = self._hardware_of_recipes(known, circumstances_for, running)
        # From here on, each service with a recipe has its variant.
        self.inventory = inventory.on_hardware(chosen, known)

    def plan(self, inventory: Inventory, circumstances: Circumstances, running: RunningReplicas) -> Plan:
        """Places and checks every service. `inventory` is this planner's own, or that with some versions pinned."""
        self.inventory, self._choices = inventory, {}
        services = [service for service in inventory.services.values() if service]
        # A finding that only one side has is reported with that side's name.
        by_side = {
            service.name: {side: self._about(service).apart() for side in SIDES}
            for service in services
            if service.parts
        }
        sized: dict[str, _Sized] = {}
        for service in services:
            for pool in service.pools:
                findings = by_side.get(service.name, {}).get(pool.role, self._about(service))
                if found := self._sized(service, pool, running, findings):
                    sized[pool.pool] = found
        placement = place([own.request for own in sized.values()], self._hosts_as_assumed(), circumstances)
        placed = {}
        for service in services:
            replicas = self._replicas(service, sized, placement.layouts)
            if service.parts:
                self._about(service).gather(by_side[service.name])
            if replicas is not None:
                placed[service.name] = replicas
        plan = Plan(inventory, self.hosts, placed, self._choices, placement.free, placement.chosen)
        conflicts.check(plan.replicas(), inventory.findings)
        gateways.check(plan, inventory.findings)
        updates.check(plan, inventory.findings)
        return plan

    def _hardware_of_recipes(
        self,
        known: Mapping[str, str],
        circumstances_for: Callable[[Inventory], Circumstances],
        running: RunningReplicas,
    ) -> Assignment:
        """Chooses the hardware of each service with a recipe. `known` has the hardware of the hosts."""
        unsettled = self.inventory.unsettled
        has_a_choice = unsettled and len({host.hardware for host in self.hosts.values()}) > 1
        circumstances = circumstances_for(self.inventory) if has_a_choice else Circumstances()
        runs_on = _hosts_with_engines(circumstances.residents)
        options = {name: readings.hardware_options(known, runs_on[name]) for name, readings in unsettled.items()}

        @cache
        def requests_of(name: str, hardware: str | None) -> list[PlacementRequest | None]:
            """Has None for a pool whose hosts cannot hold a single replica."""
            service = unsettled[name].by_hardware[hardware].service if hardware else self.inventory.services[name]
            if service is None:
                return []
            sized = (self._sized(service, pool, running, Findings()) for pool in service.pools)
            return [own.request if own else None for own in sized]

        def without_room(assignment: Assignment) -> Counter[str]:
            by_service = {name: requests_of(name, assignment.get(name)) for name in self.inventory.services}
            requests = [request for own in by_service.values() for request in own if request]
            short = replicas_without_room(requests, self._hosts_as_assumed(), circumstances)
            short.update({name: _NO_REPLICA_FITS for name in assignment if None in by_service[name]})
            return short

        chosen = choose_hardware({name: hardware for name, hardware in options.items() if hardware}, without_room)
        self._territories.clear()
        return chosen

    def _hosts_as_assumed(self) -> Mapping[str, Host]:
        """All hosts, and each host without facts as the services that may use it assume it to be."""
        if not self._live:
            return self.hosts
        slots = (slot for territory in self._territories.values() for slot in territory.slots.values())
        return {**self.hosts, **{slot.host.name: slot.host for slot in slots if not slot.host.seen}}

    def _about(self, service: Service) -> Findings:
        return self.inventory.findings.about(service.name)

    def _host(self, name: str, similar: Npu | None = None) -> Host:
        # Findings about a host without facts would rest on guesses, so they are dropped.
        findings = Findings() if self._live and name not in self._seen else self.inventory.findings
        return resolve_host(name, self.inventory.snapshot.hosts[name], findings, self._seen.get(name), similar)

    def _territory(self, service: Service, names: tuple[str, ...]) -> Territory:
        """A host without facts is assumed to be like the service's largest host, so that no replica moves."""
        key = names, service.spares, service.devices
        if key not in self._territories:
            reports = (self._seen[name]["npu"] for name in (*names, *service.spares) if name in self._seen)
            similar = max(filter(None, reports), key=lambda report: len(report["devices"]), default=None)
            is_assumed = self._live and service.has_devices
            hosts = (
                self._host(name, similar) if is_assumed and name not in self._seen else self.hosts[name]
                for name in names
            )
            self._territories[key] = Territory(hosts, service.devices)
        return self._territories[key]

    def _sized(self, whole: Service, pool: Service, running: RunningReplicas, findings: Findings) -> _Sized | None:
        """Works out the size of a pool's replicas. None if its hosts cannot hold a single replica."""
        stated = self._stated_model(pool, findings) if pool.has_devices else Model()
        territory = self._suitable(pool, self._territory(pool, pool.hosts.names))
        if self._live and not any(name in self._seen for name in (*territory.slots, *pool.spares)):
            # Findings about hosts of which none has answered would rest on guesses.
            findings = Findings()
        if pool.is_auto:
            sizer = Sizer(pool, [slot.host for slot in territory.slots.values()], self._trial)
            choice = sizer.choose(stated, _model_at_a_glance(pool, self._seen), running(pool.pool), findings)
            if choice is None:
                return None
            self._choices[pool.pool] = choice
            pool = pool.changed(parallel=choice.parallel, nodes=choice.nodes)
        shape = shape_of(pool, territory, findings)
        if shape is None:
            return None
        request = PlacementRequest(shape, findings, self.inventory.is_behind_gateway(whole))
        if pool.has_devices and (pool.replicas is not None or pool.spares):
            request = request._replace(share=self._share(shape, stated), unfit=self._unfit_hosts(shape, stated))
        elif pool.share_devices:
            request = request._replace(share=self._share(shape, stated))
        return _Sized(request, stated)

    def _suitable(self, pool: Service, territory: Territory) -> Territory:
        """In a mixed fleet, a service with `replicas` goes to the hardware that its image is for."""
        if pool.replicas is None or pool.hosts.groups or len(territory.by_kind) == 1 or not pool.has_devices:
            return territory

        def suits(host: Host) -> bool:
            built_for = (
                pool.recipe.variant.hardware if pool.recipe else pool.engine.hardware_in(pool.on(host.name).image)
            )
            has_devices = set(pool.devices or ()) <= set(host.devices)
            return built_for in (None, host.hardware) and host.hardware in engine_of(pool).hardware and has_devices

        def is_unknown(host: Host) -> bool:
            return self._live and not host.seen and "ascend_hardware" not in host.stated

        hosts = [slot.host for slot in territory.slots.values()]
        if not any(suits(host) for host in hosts if not is_unknown(host)):
            return territory
        # A host that has not told its hardware may well run a replica, which must not be started a second time.
        return self._territory(pool, tuple(host.name for host in hosts if is_unknown(host) or suits(host)))

    def _sample(self, shape: Shape, stated: Model, slots: Sequence[Slot], findings: Findings) -> Replica | None:
        """A replica on the first of these hosts, whatever else is there."""
        found = next(shape.places_in(in_chunks(slots, shape.nodes)), None)
        if found is None:
            return None
        # A side of a prefill/decode service is tried by itself.
        service = replace(shape.service, role="mixed", overridden={}, adjustments=())
        model = _model_on(found[0].host, service) or stated
        return self._trial(replace(shape.layout_at(found), service=service, model=model), findings)

    def _share(self, shape: Shape, stated: Model) -> float:
        """Returns the part of each device's memory that a replica takes."""
        if not shape.service.share_devices:
            return UNSHARED
        sample = self._sample(shape, stated, list(shape.territory.slots.values()), Findings())
        return conflicts.share_of(sample, sample.members[0]) if sample else 0

    def _unfit_hosts(self, shape: Shape, stated: Model) -> set[str]:
        """The hosts that cannot get the weights, and in a mixed fleet those whose kind cannot hold a replica."""
        pool, kinds, unfit = shape.service, list(shape.territory.by_kind.values()), set[str]()
        for slots in kinds if len(kinds) > 1 else ():
            sample = self._sample(shape, stated, slots, Findings())
            if sample and sample.memory and sample.memory.cannot_fit:
                unfit.update(slot.host.name for slot in slots)
        for name in (*shape.territory.slots, *pool.spares) if self._live else ():
            if name in self._seen and not (own := pool.on(name)).model_source:
                found = self._seen[name]["models"].get(model_directory(own))
                if found and found["problem"]:
                    unfit.add(name)
        return unfit

    def _trial(self, layout: Layout, findings: Findings) -> Replica:
        """Plans a replica only to learn whether its sizes work, and how much memory it needs."""
        checks.check_hccl(layout, findings)
        members = _members(container.with_privilege(layout, findings), self.inventory.settings.owner, findings)
        return Replica(layout, members, _budget(layout, members))

    def _replicas(
        self, service: Service, sized: Mapping[str, _Sized], placed: Mapping[str, list[Layout]]
    ) -> list[Replica] | None:
        """None if the service cannot be placed."""
        pools = [pool.pool for pool in service.parts or [service]]
        master = next(iter(placed.get(pool_name(service.name, KV_MASTER), ())), None)
        if not all(pool in placed for pool in pools):
            return None
        split, layouts = Split() if service.parts else None, []
        for pool in pools:
            request, stated = sized[pool]
            own = [self._with_model(layout, stated, split, master, request.findings) for layout in placed[pool]]
            layouts += [(layout, request.findings) for layout in own]
            if split:
                getattr(split, request.shape.service.role).extend(own)
                if not own and request.shape.service.replicas == 0:
                    message = "it has no replica, so no request could be answered"
                    request.findings.refuse("split.incomplete", message, "set replicas to 1 or more")
        if split and not all(placed[pool] for pool in pools):
            return None
        replicas = [self._replica(layout, findings) for layout, findings in layouts]
        if split:
            checks.check_split(split, self._about(service))
        return [*replicas, self._replica(master, self._about(service))] if master and replicas else replicas

    def _with_model(
        self, layout: Layout, stated: Model, split: Split | None, master: Layout | None, findings: Findings
    ) -> Layout:
        if not layout.service.has_devices:
            return replace(layout, split=split)
        model = _model_on(layout.leader, layout.service) or (stated if layout.leader_service.model_config else Model())
        model = replace(model, is_literal=True) if layout.service.defaults == 1 else model
        return container.with_privilege(replace(layout, model=model, split=split, master=master), findings)

    def _replica(self, layout: Layout, findings: Findings) -> Replica:
        # A replica that is out of service or lacks facts is not started, so its findings would only mislead.
        # So would those of a replica with adjustments, which does not run what is checked here.
        lacks_facts = self._live and not all(slot.host.seen for slot in layout.slots)
        if not layout.in_service or lacks_facts or layout.service.adjustments:
            findings = Findings()
        if layout.nodes > 1:
            checks.check_hosts(layout, findings.about(hosts=layout.hosts))
        checks.check_hccl(layout, findings)
        checks.check_hardware(layout, findings)
        checks.check_image_tags(layout, findings)
        members = _members(layout, self.inventory.settings.owner, findings)
        for member in members:
            exec_limits.check(member, findings)
        if layout.service.has_devices:
            self._check_weights(layout, findings)
        checks.check_adapters(layout, findings)
        budget = _budget(layout, members)
        if budget:
            memory.check(layout, budget, findings)
        memory.check_is_known(layout, budget, findings)
        return Replica(layout, members, budget)

    def _check_weights(self, layout: Layout, findings: Findings) -> None:
        service = layout.leader_service
        if not self._live:
            checks.check_weights(service, layout.model, findings)
            recipe_checks.check(service, layout.model, findings)
        models = {slot.host.name: model for slot in layout.slots if (model := _model_on(slot.host, service))}
        for host, model in models.items():
            checks.check_weights(service, model, findings.about(hosts=[host]))
            recipe_checks.check(service.on(host), model, findings.about(hosts=[host]))
        checks.check_same_weights({host: model.weights for host, model in models.items()}, findings)

    def _stated_model(self, service: Service, findings: Findings) -> Model:
        if not isinstance(service.model_config, str):
            return Model({CONFIG: service.model_config} if service.model_config else {})
        found = self.inventory.snapshot.model_files[service.model_config]
        if found["problem"]:
            # When the hosts were asked, their copy of config.json is used instead.
            report = findings.warning if self._live else findings.error
            report("model.config", f"model_config: {found['problem']}", "name a config.json on the controller")
        return Model.from_texts(found["files"], from_host=False, weights=found["weights"])


def _hosts_with_engines(residents: Sequence[Resident]) -> defaultdict[str, set[str]]:
    """By service, the hosts on which its replicas use devices. What a failed start has left does not count."""
    hosts = defaultdict[str, set[str]](set)
    for resident in residents:
        pools_with_devices = (pool_name(resident.service, role) for role in ("mixed", *SIDES))
        if resident.is_viable and resident.pool in pools_with_devices:
            hosts[resident.service].update(resident.hosts)
    return hosts


def _model_on(host: Host, service: Service) -> Model | None:
    directory = model_directory(service.on(host.name))
    model, inspection = host.facts["models"].get(directory), host.facts["inspection"]
    weights = inspection["weights"].get(directory, {}) if inspection else {}
    return Model.from_texts(model["files"], from_host=True, weights=weights) if model and model["files"] else None


def _model_at_a_glance(service: Service, seen: Mapping[str, HostFacts]) -> Model:
    """Returns the model as every run sees it, without an inspection: the largest whole copy on the service's hosts."""
    names = [name for name in service.hosts.names if name in seen] or [name for name in service.spares if name in seen]
    copies = []
    for name in names:
        facts, directory = seen[name], model_directory(service.on(name))
        found = facts["models"].get(directory)
        if found and found["files"]:
            is_partial = directory in facts["copies"] and facts["copies"][directory]["lacks"]
            copies.append((Weights() if is_partial else found.get("weights", {}), found["files"]))
    weights, files = max(copies, key=lambda copy: copy[0].get("listed_bytes", 0), default=(Weights(), {}))
    return Model.from_texts(files, from_host=False, weights=weights)


def model_directory(service: Service) -> str:
    """Returns the host directory that the container sees as `model`, which container.mounts may redirect."""
    mounts = (mount.split(":") for mount in service.container.mounts)
    return next((source for source, target, *__ in mounts if target == service.model), service.model)
