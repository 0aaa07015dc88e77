"""Says which services are pinned to an earlier version, and to which version a rollback pins a service.

A pin only swaps the version in the service's definition. From there on the service is planned like any other.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...module_utils._containers.history import PASSED, ROLLED_BACK
from ...module_utils._findings import Findings
from ...module_utils._formats import Deployment, Version
from .._inventory.service import Service
from .._planner.planner import Planner
from .._words import listed
from . import shelf, versions
from .history import History
from .observations import Observations

NOTHING_ELSE = "choose another deployment with ascend_to, or edit the inventory and run deploy.yml"
# A version that was rolled back from so long ago has left the history anyway.
_MOST_REJECTED = 30
# Marks an inventory's version that no run had tried by the time of the rollback. The next deploy is to bring it.
_UNTRIED = "untried "


class Pin(NamedTuple):
    version: Version
    # The deployment that the service went back to: its id and its number.
    target: str
    number: int
    # The ids of the versions that it was rolled back from.
    rejected: Sequence[str]
    # The inventory's version that the pin holds back.
    against: str
    # Whether this run sets the pin.
    is_new: bool


class Pins:
    """Of one service."""

    def __init__(self, service: Service, history: History, seen: Observations, planner: Planner) -> None:
        self._service, self._history, self._planner = service, history, planner
        self._shelf = shelf.Shelf(seen)
        self._deployments = history.of(service.name)
        self._findings: Findings = planner.inventory.findings.about(service.name)

    def in_force(self, is_rollback: bool) -> Pin | None:
        """A pin ends when the inventory describes another version than it did at the rollback."""
        last = self._history.last_word(self._service.name)
        if last is None or not last["back_to"]:
            return None
        number = next((own["number"] for own in self._deployments if own["id"] == last["back_to"]), last["number"])
        described = versions.described(self._service)
        is_pinned = last["pin"] == described or (is_rollback and last["pin"] == _UNTRIED + described)
        if is_pinned or (last["holds"] and last["holds"] == shelf.hold_of(self._planner.inventory, self._service.name)):
            return self._pin(last, last["back_to"], number, self._rejected(), is_new=False)
        return None

    def going_back(self, number: int | None) -> Pin | None:
        """To the version of that deployment, or else to the last good version before the present one."""
        ids, rejected = self._shelf.version_ids(self._deployments), self._rejected()
        present = self._history.present(self._service.name)
        present_id = ids[present["id"]] if present else None
        verified = [own for own in reversed(self._deployments) if own["outcome"] == PASSED]
        if number:
            found = [own for own in verified if own["number"] == number]
        else:
            # A rollback does not make its version a newer one.
            deployed = (
                own["number"] for own in self._deployments if ids[own["id"]] == present_id and not own["back_to"]
            )
            newest = max(deployed, default=0)
            earlier = (own for own in verified if own["number"] < newest)
            found = [own for own in earlier if ids[own["id"]] not in (present_id, *rejected)]
        if not found:
            message = f"it has no verified deployment {number or 'of a good version before the present one'}"
            numbers = listed([own["number"] for own in reversed(verified)]) or "none"
            self._findings.refuse("rollback.no_target", message, f"history.yml shows them; verified are: {numbers}")
            return None
        target = found[0]
        left = [version for version in (*rejected, present_id) if version and version != ids[target["id"]]]
        return self._pin(target, target["id"], target["number"], left, is_new=True)

    def _rejected(self) -> list[str]:
        last = self._history.last_word(self._service.name)
        rejected = list(last["rejected"]) if last else []
        if last and (last["version"] is None or last["holds"] or not rejected):
            # Format 1 did not list them. There, a rollback went back from the deployment before it.
            ids = self._shelf.version_ids(self._deployments)
            standing = [own for own in self._deployments if own["outcome"] != ROLLED_BACK]
            for before, own in zip(standing, standing[1:]):
                rejected = [version for version in rejected if version != ids[own["id"]]]
                if own["back_to"] and not own["places"] and ids[before["id"]] != ids[own["id"]]:
                    rejected.append(ids[before["id"]])
        return rejected

    def _pin(self, source: Deployment, target: str, number: int, rejected: Sequence[str], is_new: bool) -> Pin | None:
        try:
            version = source["version"] or self._shelf.version_of(
                source, self._deployments, self._service, self._planner
            )
            if problem := versions.why_unusable(self._service, version):
                raise shelf.Unusable(problem)
        except shelf.Unusable as problem:
            message = f"it cannot run the version of deployment {number}: {problem}"
            self._findings.refuse("rollback.gone", message, NOTHING_ELSE)
            return None
        against = (None if is_new else source["pin"]) or self._held_back()
        return Pin(version, target, number, list(dict.fromkeys(rejected))[-_MOST_REJECTED:], against, is_new)

    def _held_back(self) -> str:
        described = versions.described(self._service)
        tried = (own for own in self._deployments if own["pin"] == described or own["version"] is None)
        deployed = (own for own in self._deployments if own["version"] and own["version"]["described"] == described)
        return described if any(tried) or any(deployed) else _UNTRIED + described
