"""How many replicas a run may take from each audience, where a surge makes that needless, and what means downtime."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from ...module_utils._containers.history import INTERRUPTED
from .._inventory.service import KV_MASTER
from .._planner.layout import ReplicaKey
from .._planner.plan import Replica
from .._rollout.change import Change
from .._state.fleet import State
from .._state.history import key_text
from .._state.situation import Situation
from .._words import listed
from .audiences import Audiences

_DOWN = (State.STOPPED, State.BROKEN, State.HEALING, State.CRASH_LOOP, State.NOT_ANSWERING)


class Budgets:
    def __init__(self, situation: Situation, audiences: Audiences, changes: Collection[Change]) -> None:
        self._situation, self._audiences = situation, audiences
        self._changes = {change.key: change for change in changes}
        # By audience, the changes that take a serving replica away, and how many serve before the run.
        self._taking: dict[str, list[Change]] = defaultdict(list)
        for change in (change for change in changes if change.disrupts):
            self._taking[change.audience].append(change)
        self._serving = {audience: self._count_serving(audience) for audience in self._taking}

    def by_audience(self) -> dict[str, int]:
        return {audience: self._budget(audience, own[0]) for audience, own in self._taking.items()}

    def surging(self) -> list[ReplicaKey]:
        """The replicas that should be replaced on other devices, so that they serve until their successors do."""
        situation, chosen = self._situation, []
        for audience, taken in self._taking.items():
            candidates = [change for change in taken if self._may_surge(change)]
            if candidates:
                arriving = [own for own in self._changes.values() if own.audience == audience and own.arrives]
                is_alone = self._serving[audience] <= 1 and all(change.disrupts for change in arriving)
                stated = situation.rollout_of(candidates[0].service, candidates[0].role).max_surge
                under_way = sum(bool(own.new and own.new.predecessor and not own.disrupts) for own in arriving)
                most = max((int(is_alone) if stated is None else stated) - under_way, 0)
                chosen += [change.key for change in reversed(candidates)][:most]
        return chosen

    def report_downtime(self, waves: Sequence[Sequence[Change]]) -> set[str]:
        """Returns the audiences whose last replica this run must not take away."""
        situation, protected = self._situation, set()
        for number, change, taken, is_last in self._takings(waves):
            findings, planned = situation.findings.about(change.service), self._audiences.planned(change.audience)
            kind = "" if change.role == "mixed" else f"{change.role} "
            is_alone = is_last and self._serving[change.audience] == 1 and any(map(self._stays_away, planned))
            if is_alone and len(planned) > 1 and not situation.settings.allow_downtime:
                protected.add(change.audience)
                message = (
                    f"{change.name} is the only {kind}replica of {len(planned)} that serves, so it is left as it is"
                )
                fix = "mend the others first, or run with -e ascend_allow_downtime=true"
                findings.refuse("rollout.downtime", message, fix)
            elif is_last and any(replica.in_service for replica in planned):  # Otherwise the plan has warned already.
                message = f"downtime: from wave {number} no {kind}replica serves, until one has loaded"
                fix = "a second replica avoids it, or a gateway and free devices for a service with replicas"
                is_together = taken > 1 and change.role != "mixed"
                findings.warning(
                    "rollout.downtime", message, "a second service on other devices avoids it" if is_together else fix
                )
            elif not is_last and self._cannot_be_drained(change):
                message = f"this router cannot drain, so requests on a {kind}replica fail when it stops"
                findings.warning("rollout.downtime", message, "have clients retry, or update when there are few")
        return protected

    def _stays_away(self, replica: Replica) -> bool:
        """Whether clients count on the replica, and this run cannot bring it back."""
        situation, change, observed = self._situation, self._changes.get(replica.key), self._situation.observed(replica)
        if (change and change.arrives) or (observed and observed.may_serve):
            return False
        return observed is not None or not replica.in_service or not situation.scope.sees(replica.hosts)

    def _takings(self, waves: Sequence[Sequence[Change]]) -> Iterator[tuple[int, Change, int, bool]]:
        """Each change that clients notice: its wave, how many its service loses then, and whether none is left."""
        serving = Counter(self._serving)
        for number, wave in enumerate(waves, 1):
            taken = [c for c in wave if c.disrupts and not c.second_look and c.role not in ("controller", KV_MASTER)]
            serving.subtract(change.audience for change in taken)
            by_service = Counter(change.service for change in taken)
            yield from ((number, own, by_service[own.service], serving[own.audience] <= 0) for own in taken)
            serving.update(change.audience for change in wave if change.arrives and not change.second_look)

    def _cannot_be_drained(self, change: Change) -> bool:
        observed = self._situation.fleet.replicas.get(change.key)
        is_described = change.service in self._situation.plan.services
        return bool(
            is_described and observed and not observed.is_front and change.old and not change.old.drains_at_routers
        )

    def _may_surge(self, change: Change) -> bool:
        situation, replica = self._situation, self._situation.planned.get(change.key)
        if replica is None or not change.starts or change.second_look or change.replaced or change.role != "mixed":
            return False
        service, observed = replica.service, situation.observed(replica)
        has_gateway = situation.plan.inventory.is_behind_gateway(service)
        # A restart brings no other version, and so none at another place either.
        is_as_planned = situation.intent.deploys or (observed is not None and situation.as_started(observed))
        return bool(has_gateway and service.replicas is not None and is_as_planned and situation.plan.free)

    def _count_serving(self, audience: str) -> int:
        """A replica outside --limit counts if it was ever deployed. One on a silent host does not."""
        situation, scope = self._situation, self._situation.scope
        observed = self._audiences.observed(audience)
        serving = {own.key for own in observed if own.may_serve and not situation.is_bypassed(own)}
        # This also counts a replaced container, which serves in the place of the replica that comes after it.
        serving.update(change.key for change in self._taking[audience])
        unseen = [own for own in self._audiences.planned(audience) if own.in_service and not scope.sees(own.hosts)]
        deployed = {name: self._deployed(name) for name in {own.service.name for own in unseen}}
        for replica in (own for own in unseen if not scope.is_frozen(own.hosts) and own.key not in situation.failing):
            name = replica.service.name
            if name not in situation.history.stored or key_text(replica.key) in deployed[name]:
                serving.add(replica.key)
        return len(serving)

    def _deployed(self, name: str) -> set[str]:
        """A killed run records the replicas that it was to start, although clients may never have had them."""
        situation = self._situation
        ended = [own for own in situation.history.of(name) if own["outcome"] != INTERRUPTED]
        known = {*(ended[-1]["replicas"] if ended else ()), *map(key_text, situation.routes)}
        return known.intersection(situation.history.running(name))

    def _is_down_outside_limit(self, replica: Replica) -> bool:
        """Of a replica outside --limit, the gateways still tell whether clients have it."""
        situation, name = self._situation, replica.service.name
        is_hidden = replica.in_service and all(map(situation.scope.is_outside_limit, replica.hosts))
        if not is_hidden or not replica.service.is_front:
            return False
        if replica.key in situation.routes:
            return replica.key in situation.failing
        is_routed = any(route["service"] == name for route in situation.routes.values())
        return is_routed and key_text(replica.key) in situation.history.running(name)

    def _budget(self, audience: str, first: Change) -> int:
        """Replicas that are down, and that this run will not mend, use the budget up.

        Those on a host that does not answer do not count: nothing is known of them, and the others are to go on.
        """
        situation, planned = self._situation, self._audiences.planned(audience)
        rollouts = {replica.service.name: replica.service.rollout for replica in planned}.values()
        usual = situation.rollout_of(first.service, first.role)
        allowed = min(rollout.most_unavailable(len(planned)) for rollout in rollouts or [usual])
        others = (r for r in planned if r.in_service and r.key not in self._changes and situation.scope.sees(r.hosts))
        down = [other.name for other in map(situation.observed, others) if other and other.health()[0] in _DOWN]
        down += [replica.name for replica in planned if self._is_down_outside_limit(replica)]
        if len(down) >= allowed:
            message = f"{listed(down)} is down already, and rollout.max_unavailable is {allowed}"
            findings = situation.findings.about(first.service)
            findings.error("rollout.unavailable", message, "include it in the run, which mends it first")
        # The only replica that serves goes when all others are back.
        if self._serving[audience] == 1:
            return 1
        # While some replicas stay away, the budget might cover all the others. One must serve all the same.
        must_keep_one = allowed < len(planned) and any(map(self._stays_away, planned))
        return min(allowed - len(down), self._serving[audience] - 1) if must_keep_one else allowed - len(down)
