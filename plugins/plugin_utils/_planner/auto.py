"""Chooses the sizes of a service with `parallel: auto`, by planning one replica of each layout that it could have.

The choice rests only on what every run knows, and so never on the inspection of hosts that are about to start.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast

from ...module_utils._findings import Findings
from .._inventory import values
from .._inventory.hosts import Host
from .._inventory.service import Service
from .._words import counted, listed
from . import memory
from .engine import engine_of
from .layout import Layout, Slot, device_count, written_sizes
from .memory import Budget
from .model import Model
from .plan import ChosenSizes, Replica
from .shapes import Territory
from .vendor_sizes import Sizes
from .weights_size import lacking_dimensions, weights_size

# A layout has room enough if its KV cache holds this many requests at once.
_REQUESTS = 4
# Most requests are far shorter than a long context, so each request counts as at most this many tokens.
_LONGEST_USUAL_REQUEST = 32768
# The numbers of hosts to try, in order. The guides use powers of two, so the other numbers come last.
_HOSTS = (1, 2, 4, 8, 16, 3, 5, 6, 7, 12)
_USUAL_DEVICE_COUNTS = (1, 2, 4, 8, 16, 32)
# The codes that a trial leaves out. A host's fault is the same with any sizes, and is not known in every run.
_ABOUT_HOSTS = ("host.", "rank_table.", "image.")
# The codes that count against a layout even as warnings.
_ABOUT_SIZES = ("parallel.", "devices.topology")


class Running(NamedTuple):
    """A replica that is on the hosts already."""

    slots: tuple[tuple[str, tuple[int, ...]], ...]
    # Empty if it was started by release 0.1.0, which did not record them.
    parallel: Mapping[str, int]
    # Given a planned replica: whether the running replica was started from exactly that plan.
    is_from: Callable[[Replica], bool]


class _Demerits(NamedTuple):
    """What speaks against a layout, the weightiest reason first. The layout with the lowest demerits wins.

    So a layout takes more hosts only for what one request needs, and more devices also to have room for more requests.
    """

    is_too_small: bool
    errors: int
    is_tight: bool
    # For a tight layout: minus the memory that is left to work in.
    tightness: float
    doubts: int
    # The position of its number of hosts in _HOSTS.
    hosts: int
    # Context parallelism is only for a request that would not fit otherwise.
    splits_the_cache: bool
    holds_few_requests: bool
    # Its devices. For a layout that holds few requests: minus the number of those.
    size: int


@dataclass(frozen=True)
class _Trial:
    """One layout, and what the checks say of it."""

    parallel: Sizes
    nodes: int
    replica: Replica
    errors: int
    # The findings about its sizes, warnings included.
    doubts: int

    @property
    def devices(self) -> int:
        return self.replica.layout.world

    @cached_property
    def budget(self) -> Budget:
        """The replica's budget, always with a context. Even an engine that takes any cache must hold a request."""
        found, service = cast(Budget, self.replica.memory), self.replica.service
        flag = service.engine.dialect.meanings["context"].lstrip("-")
        usual = min(found.model.context_length or _LONGEST_USUAL_REQUEST, _LONGEST_USUAL_REQUEST)
        context = found.demand.context or values.or_none(values.integer(), service.options.get(flag)) or usual
        return replace(found, demand=found.demand._replace(context=context))

    @property
    def request_tokens(self) -> int:
        """The length of each of the requests that the cache should hold."""
        return min(self.budget.demand.context or 1, _LONGEST_USUAL_REQUEST)

    @property
    def requests(self) -> int | None:
        """How many requests the cache holds. None if the operator sizes the cache, or its shape is not known."""
        longest = None if self.budget.demand.fixed_cache_gib else self.budget.longest_context
        return None if longest is None else longest // self.request_tokens * self.replica.layout.sizes["dp"]

    @property
    def is_roomy(self) -> bool:
        return self.budget.fits and (self.requests is None or self.requests >= _REQUESTS)

    @property
    def is_flawless(self) -> bool:
        return self.budget.fits and not self.errors and not self.doubts

    @property
    def demerits(self) -> _Demerits:
        budget = self.budget
        return _Demerits(
            is_too_small=budget.spare_gib < 0,
            errors=self.errors,
            is_tight=not budget.fits,
            tightness=0 if budget.fits else -budget.spare_gib,
            doubts=self.doubts,
            hosts=_HOSTS.index(self.nodes) if self.nodes in _HOSTS else 0,
            splits_the_cache=budget.demand.cache_split > 1,
            holds_few_requests=not self.is_roomy,
            size=self.devices if self.is_roomy else -(self.requests or 0),
        )

    def __str__(self) -> str:
        hosts = f" of {self.nodes} hosts" if self.nodes > 1 else ""
        return f"{written_sizes(self.parallel)} on {counted(self.devices, 'device')}{hosts}"


class Sizer:
    """`plan_replica` plans and checks one layout, as it does for a service whose sizes are given."""

    def __init__(
        self, service: Service, hosts: Sequence[Host], plan_replica: Callable[[Layout, Findings], Replica]
    ) -> None:
        self._service, self._plan_replica = service, plan_replica
        # Hosts with less memory come first, since the sizes must suit all.
        territory = Territory(sorted(hosts, key=lambda host: host.memory_gib), service.devices)
        self._slots = list(territory.slots.values())
        self._capacity = territory.largest

    def choose(
        self, stated: Model, on_hosts: Model, running: Sequence[Running], findings: Findings
    ) -> ChosenSizes | None:
        """The inventory's model comes first, so that plan.yml and deploy.yml agree. The hosts' files may overrule."""
        known = [model for model in (stated, on_hosts) if self._can_size(model)]
        if not on_hosts.weights.get("listed_bytes"):  # Without the size of their files, the hosts know no better.
            known = known[:1]
        best_known = known[-1] if known else on_hosts
        for replica in running:
            if kept := self._kept(replica, best_known):
                why = "it has these sizes now, and they are valid"
                return ChosenSizes(kept.parallel, kept.nodes, str(kept), why, next_best=None)
        if not known:
            self._refuse_unknown(stated if stated.config else on_hosts, findings)
            return None
        trials = self._ranked(known[0])
        if trials and len(known) > 1 and not self._holds(trials[0], best_known):
            trials = self._ranked(best_known)
        if not trials:
            hosts = counted(len(self._slots), "host")
            message = f"no layout of {hosts} with {self._capacity} devices suits the service"
            findings.refuse("parallel.auto", message, "check nodes, devices and the sizes in args, or give parallel")
            return None
        if trials[0].budget.spare_gib < 0:
            self._refuse_too_large(trials, findings)
            return None
        best, *others = trials
        sound = [other for other in others if other.budget.fits and other.errors <= best.errors]
        # Another size is a more useful second choice than another division of the same devices.
        second = min(sound, key=lambda other: other.devices == best.devices, default=None)
        next_best = f"{second}, {_holding(second)}" if second else None
        return ChosenSizes(best.parallel, best.nodes, str(best), _why(best, others), next_best)

    def _can_size(self, model: Model) -> bool:
        size = weights_size(self._service, model)
        return bool(model.config and size) and not model.unreadable

    def _holds(self, trial: _Trial, model: Model) -> bool:
        """Whether a layout is no worse with another description of the model."""
        again = self._try(trial.parallel, trial.replica.layout.slots, model)
        return bool(again and again.errors <= trial.errors and again.budget.spare_gib >= 0)

    def _kept(self, running: Running, model: Model) -> _Trial | None:
        """Returns the layout of a running replica, if the service still allows it and it still works."""
        nodes, per_node = len(running.slots), len(running.slots[0][1])
        slots = self._sample(nodes, per_node)
        if not slots or nodes not in self._host_counts(nodes):
            return None
        usual = list(self._layouts(model, slots))
        parallel = dict(running.parallel) or self._recognised(running, usual, model)
        in_full = {"dp": 1, "pp": 1, "cp": 1, "ep": False, **parallel}
        if any(in_full.get(key) != size for key, size in self._service.parallel.items()):
            return None
        kept = self._try(parallel, slots, model) if parallel.keys() <= self._service.engine.sizes.keys() else None
        if kept is None or (kept.replica.memory and kept.replica.memory.cannot_fit):
            return None
        # An error that other sizes would have too is no reason to change them.
        others = self._ranked(model) if kept.errors and kept.replica.memory else ()
        return None if others and others[0].errors < kept.errors else kept

    def _recognised(self, running: Running, usual: Sequence[Sizes], model: Model) -> Sizes:
        """Finds the sizes of a replica that did not record them, or else the usual sizes for its devices."""
        by_name = {slot.host.name: slot.host for slot in self._slots}
        slots = tuple(Slot(by_name[name], devices) for name, devices in running.slots if name in by_name)
        plain = {"tp": sum(len(devices) for __, devices in running.slots)}
        for parallel in (*usual, plain) if len(slots) == len(running.slots) else ():
            trial = self._try(parallel, slots, model)
            if trial and running.is_from(trial.replica):
                return parallel
        return usual[0] if usual else plain

    def _ranked(self, model: Model) -> list[_Trial]:
        trials: list[_Trial] = []
        for nodes in self._host_counts(*_HOSTS):
            # The plan names the next best layout too, so the search goes on until it has two.
            if sum(trial.is_flawless for trial in trials) > 1:
                break
            for slots in filter(None, (self._sample(nodes, count) for count in self._device_counts(nodes))):
                trials += filter(None, (self._try(sizes, slots, model) for sizes in self._layouts(model, slots)))
        return sorted(trials, key=lambda trial: trial.demerits)

    def _host_counts(self, *otherwise: int) -> Sequence[int]:
        """Returns the number of hosts that the service states for a replica, or else `otherwise`."""
        if self._service.nodes:
            return [self._service.nodes]
        groups = self._service.hosts.groups
        return [len(groups[0])] if groups else otherwise

    def _device_counts(self, nodes: int) -> list[int]:
        if nodes > 1 and not self._host_counts():  # Unless the operator asks for several hosts, each is filled.
            return [self._capacity]
        counts = {*_USUAL_DEVICE_COUNTS, self._capacity, device_count(self._service.parallel) // nodes}
        return sorted(count for count in counts if 0 < count <= self._capacity)

    def _sample(self, nodes: int, per_node: int) -> tuple[Slot, ...]:
        """Returns the hosts on which to try a layout, or none if the service has too few."""
        slots = [slot for slot in self._slots if len(slot.devices) >= per_node][:nodes]
        if len(slots) < nodes or (nodes > 1 and not slots[0].host.family.works_across_hosts):
            return ()
        return tuple(Slot(slot.host, slot.devices[:per_node]) for slot in slots)

    def _layouts(self, model: Model, slots: Sequence[Slot]) -> Iterator[Sizes]:
        """Lists the engine's usual layouts of these devices. The sizes that `args` gives stay as they are."""
        engine, given = engine_of(self._service), self._service.parallel
        nodes, per_node, listed_already = len(slots), len(slots[0].devices), []
        for usual in engine.usual_sizes(model, slots[0].host.hardware, nodes, per_node):
            sizes = {**usual, **given}
            sizes["tp"] = given.get("tp") or nodes * per_node // device_count({**sizes, "tp": 1})
            is_whole = device_count(sizes) == nodes * per_node and sizes.keys() <= engine.sizes.keys()
            if is_whole and sizes not in listed_already:
                listed_already.append(sizes)
                yield sizes

    def _try(self, parallel: Sizes, slots: tuple[Slot, ...], model: Model) -> _Trial | None:
        findings, whole, per_node = Findings(), self._service, len(slots[0].devices)
        names = (slot.host.name for slot in slots)
        overridden = {name: whole.overridden[name] for name in names if name in whole.overridden}
        # A side of a prefill/decode service is tried by itself.
        service = replace(whole, overridden=overridden).changed(parallel=parallel, role="mixed")
        sizes = engine_of(service).complete_sizes(parallel, len(slots), per_node, findings)
        if sizes is None:
            return None
        replica = self._plan_replica(Layout(service, slots, sizes, model=model), findings)
        found = [finding for finding in findings if not finding.code.startswith((*_ABOUT_HOSTS, "memory."))]
        errors = sum(finding.level == "error" for finding in found)
        doubts = sum(finding.code.startswith(_ABOUT_SIZES) for finding in found)
        replicas_that_fit = sum(len(slot.devices) // per_node for slot in self._slots) // len(slots)
        if replicas_that_fit < (whole.replicas or 0):
            errors += 1
        return _Trial(parallel, len(slots), replica, errors, doubts)

    def _refuse_unknown(self, model: Model, findings: Findings) -> None:
        faults = listed([*model.unreadable] or lacking_dimensions(model))
        cause = f"its config gives no {faults}" if model.config else "there is no config.json to read"
        fix = "set model_config to the model's config.json on the controller, with weights_gib; or give the sizes"
        findings.refuse("parallel.auto", f"parallel is auto, but the model's size is not known: {cause}", fix)

    def _refuse_too_large(self, trials: Sequence[_Trial], findings: Findings) -> None:
        best = trials[0]
        short = f"{-best.budget.spare_gib:.1f} GiB are short on each"
        message = f"no layout fits. With the best, {best}, {memory.shortage(best.replica.layout, best.budget)}: {short}"
        findings.refuse("memory.fit", message, memory.remedies(best.replica.layout, best.budget))


def _holding(trial: _Trial) -> str:
    if trial.requests is None:
        return "which holds the weights and the cache"
    return f"which holds the weights and {counted(trial.requests, 'request')} of {trial.request_tokens} tokens"


def _why(best: _Trial, others: Sequence[_Trial]) -> str:
    """Explains the choice, and what is wrong with the next smaller layout."""
    if not best.budget.fits:
        return "the layout with the most room, though that may be too little"
    smaller = [other for other in others if other.devices < best.devices]
    reason = f"the {'smallest layout' if best.is_roomy else 'best layout on so few hosts'}, {_holding(best)}"
    if not smaller:
        return reason
    largest = max(smaller, key=lambda trial: (trial.devices, -trial.budget.demand.cache_split, trial.budget.spare_gib))
    if not largest.budget.fits:
        fault = f"would be {largest.budget.needed_gib - largest.budget.gib:.1f} GiB short on each device"
    elif largest.errors > best.errors or largest.doubts > best.doubts:
        fault = "would not pass the checks"
    elif not largest.is_roomy:
        fault = f"would hold only {largest.requests}"
    else:
        fault = "is not a layout of the guides"
    return f"{reason}; {largest} {fault}"
