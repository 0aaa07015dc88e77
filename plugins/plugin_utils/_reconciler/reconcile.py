"""The one way from what is wanted to what is done, for every playbook that changes replicas.

inventory, pins --> wanted --+
                             +--> place --> compare --> checks --> waits, gate, budgets --> the agenda of a rollout
hosts ----------> observed --+

A `Situation` has placed the replicas already. A surge needs further places. This file then decides nothing, and returns
the `Intent` for a new `Situation`.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._containers.history import PASSED
from .._checks import host_checks
from .._gateway.routing import plan_gateways
from .._planner.layout import ReplicaKey
from .._planner.plan import Replica
from .._rollout import schedule
from .._rollout.change import Change, Kind, Until
from .._rollout.start import Agenda
from .._state.situation import Goal, Intent, Situation
from . import deployments, gating, host_work, masters, pairing, starts, take_overs, waits
from .audiences import Audiences
from .budgets import Budgets
from .compare import Comparison
from .reading_ahead import with_reading
from .wanted import Condition, wants_of


@dataclass(frozen=True)
class Reconciled:
    agenda: Agenda = field(default_factory=Agenda)
    # The changes in the order in which they are expected to begin.
    waves: Sequence[Sequence[Change]] = ()
    # By replica that has no change, why.
    notes: Mapping[ReplicaKey, str] = field(default_factory=dict)
    # The planned replicas that this run may touch, those that were checked for a start, and those that start.
    admitted: Sequence[Replica] = ()
    checked: Sequence[Replica] = ()
    starting: Sequence[Replica] = ()
    # With this, nothing is decided yet.
    again_with: Intent | None = None


def reconcile(situation: Situation, checks_everything: bool = False) -> Reconciled:
    """With `checks_everything`, each replica is checked as if it were to start."""
    intent, audiences, notes = situation.intent, Audiences(situation), dict[ReplicaKey, str]()
    wants, comparison = wants_of(situation, audiences, notes), Comparison(situation, audiences, notes)
    changes = {want.key: change for want in wants if (change := comparison.change_for(want))}
    together = take_overs.add_to(situation, changes)
    keeps_serving = intent.goal in (Goal.DEPLOY, Goal.RESTART)
    may_surge = keeps_serving and intent.surging is None
    if may_surge and (surging := Budgets(situation, audiences, changes.values()).surging()):
        return Reconciled(again_with=replace(intent, surging=surging))

    admitted = [want.planned for want in wants if want.planned and want.condition is Condition.PLANNED]
    checked = admitted if checks_everything else list(comparison.starting.values())
    room = starts.Starts(situation, comparison, changes)
    room.check(checked)
    if intent.deploys:
        starts.check_hosts(situation)
        host_checks.name_faulty_devices(situation.plan.hosts.values(), situation.findings)
    if keeps_serving:
        masters.check(situation, changes.values())
    needs = room.needs
    after_renames = pairing.needs_after_a_rename(situation, changes, needs)
    for key, others in (*together, *after_renames, *pairing.needs_of(situation, changes)):
        needs[key] += [other for other in others if other != key and other not in needs[key]]

    changes = _completed(situation, audiences, comparison, changes, needs)
    if situation.settings.read_ahead:
        changes = {key: with_reading(change, comparison.starting.get(key)) for key, change in changes.items()}
    budgets: Mapping[str, int] = {}
    if keeps_serving:
        changes, budgets, waves = _within_budgets(situation, audiences, changes, notes)
        host_work.warn_of_old_secrets(situation, changes)
    else:
        waves = schedule.waves(list(changes.values()), budgets)

    gateways = plan_gateways(situation, {key for key, change in changes.items() if change.kind is Kind.REMOVE})
    other_work = host_work.host_work_for(situation, changes.values(), gateways)
    agenda = Agenda(
        changes=list(changes.values()),
        host_work=other_work,
        budgets=budgets,
        gateways={name: own.hosts for name, own in gateways.items()},
        history=deployments.recordings(situation, changes.values(), other_work, comparison.identities),
    )
    return Reconciled(agenda, waves, notes, admitted, checked, list(comparison.starting.values()))


def services_to_pin(situation: Situation) -> list[str]:
    """For rollback.yml. A pin that has not yet reached every replica is seen through before the next pin is set."""
    names = filter(situation.scope.includes, situation.described)
    return [name for name in names if situation.settings.to or not _is_on_its_way_back(situation, name)]


def _is_on_its_way_back(situation: Situation, name: str) -> bool:
    last = situation.history.last_word(name)
    if name not in situation.pins or last is None:
        return False
    in_reach = (own for own in situation.fleet.of(name) if own.is_active and situation.scope.sees(own.hosts))
    planned = [own for own in in_reach if own.key in situation.planned and situation.planned[own.key].in_service]
    return last["outcome"] != PASSED or not all(map(situation.runs_planned_version, planned))


def _completed(
    situation: Situation,
    audiences: Audiences,
    comparison: Comparison,
    changes: Mapping[ReplicaKey, Change],
    needs: Mapping[ReplicaKey, Sequence[ReplicaKey]],
) -> dict[ReplicaKey, Change]:
    """Gives each change what depends on the other changes."""
    gates, measurements, follows = gating.gating_for(situation, audiences, changes, comparison.identities, needs)
    all_waits = waits.waits_for(situation, changes, needs, follows)
    return {
        key: replace(
            change,
            waits=all_waits[key],
            measurement=measurements.get(key),
            takes_a_serving_place=any(
                changes[other].disrupts and changes[other].audience == change.audience for other in needs.get(key, ())
            ),
            new=change.new and replace(change.new, gate=gates.get(key)),
        )
        for key, change in changes.items()
    }


def _within_budgets(
    situation: Situation, audiences: Audiences, changes: dict[ReplicaKey, Change], notes: dict[ReplicaKey, str]
) -> tuple[dict[ReplicaKey, Change], Mapping[str, int], list[list[Change]]]:
    """Returns the changes that may be made, the budgets, and the waves."""
    counted = Budgets(situation, audiences, changes.values())
    budgets = counted.by_audience()
    waves = schedule.waves(list(changes.values()), budgets)
    if protected := counted.report_downtime(waves):
        changes = _without_takings(changes, protected, notes)
        waves = schedule.waves(list(changes.values()), budgets)
    return changes, budgets, waves


def _without_takings(
    changes: Mapping[ReplicaKey, Change], audiences: Collection[str], notes: dict[ReplicaKey, str]
) -> dict[ReplicaKey, Change]:
    """Drops the changes that would take a replica from these audiences, and all that depend on those."""
    dropped = {key for key, change in changes.items() if change.audience in audiences and change.disrupts}
    while True:
        kept = {key: change for key, change in changes.items() if key not in dropped}
        more = {key for key, change in kept.items() if any(not dropped.isdisjoint(wait.keys) for wait in change.waits)}
        # A replica that was to leave only to make room stays too.
        made_room = {other for key in dropped for other in changes[key].awaited(Until.MADE_ROOM) if other in kept}
        more |= {key for key in made_room if not kept[key].new}
        if not more:
            notes.update(dict.fromkeys(dropped, "left as it is"))
            return kept
        dropped |= more
