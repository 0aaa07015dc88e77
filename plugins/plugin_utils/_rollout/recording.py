"""Writes a run into each service's history. That travels with the calls that take and release the lock."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...module_utils._containers.history import FAILED, PASSED, ROLLED_BACK
from ...module_utils._formats import Deployment
from ...module_utils._messages import HistoryUpdate
from .._state.history import key_text
from .change import Kind
from .state import Record, Recording, Rollout, Status

OLD_KEYS_IN_FORCE = "a gateway host has missed the new keys"
_MOST_CHANGES = 20


def due(state: Rollout) -> dict[str, dict[str, HistoryUpdate | None]]:
    """By host and service, what is still to be written. A deployment is written at its start, and again at its end."""
    result: dict[str, dict[str, HistoryUpdate | None]] = {}
    by_service = _records_by_service(state)
    refused = {finding.service for finding in state.findings if finding.code == "run.held"}
    for name in sorted(state.history.keys() - refused):
        recording, records = state.history[name], by_service[name]
        has_ended = all(record.is_finished for record in records)
        if recording.update is None and not (has_ended and all(record.goes_well for record in records)):
            continue
        hosts = [*(state.lock_hosts(name) if recording.update else ()), *(recording.more_hosts if has_ended else ())]
        hosts = [host for host in hosts if host not in state.lost and state.recorded.get((host, name)) != has_ended]
        update = _as_it_stands(recording, state.lock["id"], records if has_ended else None) if hosts else None
        for host in hosts:
            result.setdefault(host, {})[name] = update
    return result


def noted(state: Rollout, written: Mapping[str, Mapping[str, object]]) -> dict[tuple[str, str], bool]:
    busy = {name for name, own in _records_by_service(state).items() if not all(record.is_finished for record in own)}
    return {**state.recorded, **{(host, name): name not in busy for host, own in written.items() for name in own}}


def _records_by_service(state: Rollout) -> dict[str, list[Record]]:
    by_service = {name: [state.records[key] for key in own.key_changes] for name, own in state.history.items()}
    for record in state.records.values():
        by_service.get(record.task.service, []).append(record)
    return by_service


def _as_it_stands(recording: Recording, run: str, ended: Sequence[Record] | None) -> HistoryUpdate | None:
    if recording.update is None or recording.current is None:
        return recording.update
    current: Deployment = {**recording.current, "id": recording.current["id"] or run}
    if ended is not None:
        records = [record for record in ended if record.change]
        differences = (text for record in records if not record.is_undoing for text in record.differences)
        current["edits"] += 1
        current["changes"] = list(dict.fromkeys([*current["changes"], *differences]))[:_MOST_CHANGES]
        current["outcome"] = _outcome(records, recording.is_resumed)
        if not all(record.goes_well for record in ended if record.task.key in recording.key_changes):
            # The outcome stays that of the version, since a rollback goes by it.
            current["changes"] = list(dict.fromkeys([*current["changes"], OLD_KEYS_IN_FORCE]))
        current["replicas"] = _replicas_after(recording, records)
    current["places"] = {key: recording.places[key] for key in current["replicas"] if key in recording.places}
    return {**recording.update, "current": current}


def _replicas_after(recording: Recording, records: Sequence[Record]) -> dict[str, str]:
    replicas = dict(recording.before)
    for change in (record.change for record in records if record.status in (Status.FORWARD, Status.UNFINISHED)):
        if change and change.new:
            replicas[key_text(change.key)] = change.new.generation.id
            if change.new.predecessor and change.new.predecessor_is_dead:
                replicas.pop(key_text(change.new.predecessor), None)
        elif change and change.kind is Kind.REMOVE:
            replicas.pop(key_text(change.key), None)
    return replicas


def _outcome(records: Sequence[Record], is_resumed: bool) -> str:
    if all(record.goes_well and not record.is_undoing for record in records):
        return PASSED
    undone = (Status.GOING_BACK, Status.COMING_BACK, Status.KEPT, Status.SKIPPED, Status.SPARED)

    def is_as_before(record: Record) -> bool:
        change = record.change
        if record.is_undoing:
            return record.status is Status.FORWARD
        # Clients have lost nothing with a replica that failed on devices of its own.
        was_further = change is not None and record.status is Status.DOWN and not (change.old or change.replaced)
        return record.status in undone or (was_further and any(other.status in undone for other in records))

    return ROLLED_BACK if not is_resumed and all(map(is_as_before, records)) else FAILED
