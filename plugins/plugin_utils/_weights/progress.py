"""Advances all the weight distributions of a run by one round."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._findings import Findings
from .._inventory.snapshot import Inventory
from .._inventory.sources import Source
from .._words import listed
from .fetching import Say
from .rounds import Scheduler
from .state import Distribution, DistributionProgress

# How long a receiver's port waits for its sender. In a large round with few forks, the sender's turn comes later.
_TIMEOUT_SECONDS = 20
_MORE_SECONDS_FOR_EACH_TRANSFER = 4


def advance(progress: DistributionProgress, inventory: Inventory, say: Say, check_mode: bool) -> None:
    """Records the results of `progress.assignments` and makes the next round's. The last round leaves none."""
    findings = Findings(inventory.findings.ignored)
    schedulers = [
        Scheduler(distribution, _source(inventory, distribution), findings, say, check_mode)
        for distribution in progress.distributions
    ]
    for assignment in progress.assignments.values():
        schedulers[assignment.distribution].record(assignment, assignment.outcome)
    progress.assignments = {}
    busy, sending = set[str](), set[str]()
    for index, scheduler in enumerate(schedulers):
        for assignment in scheduler.assign(busy, sending):
            progress.assignments[assignment.copy.host] = replace(assignment, distribution=index)
    transfers = [
        assignment for assignment in progress.assignments.values() if assignment.order["step"] in ("receive", "push")
    ]
    for transfer in transfers:
        transfer.order["timeout"] = _TIMEOUT_SECONDS + _MORE_SECONDS_FOR_EACH_TRANSFER * len(transfers)
    if transfers:
        progress.round += 1
        pairs = (f"{transfer.peer or 'controller'} > {transfer.copy.host}" for transfer in transfers)
        say(f"round {progress.round}: {listed(pairs)}")
    undone = [scheduler.conclude() for scheduler in schedulers if not progress.assignments]
    progress.would_change = any(undone)
    progress.findings += findings


def _source(inventory: Inventory, distribution: Distribution) -> Source:
    """Looks the source up in the inventory, since its token must stay out of the stored state."""
    whole = inventory.services[distribution.service]
    variants = (own for pool in (whole.pools if whole else ()) for own in (pool, *pool.overridden.values()))
    sources = (variant.model_source for variant in variants)
    return next(source for source in sources if source and source.name == distribution.source)
