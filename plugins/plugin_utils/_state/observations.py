"""Sorts the results of the tasks that ran on the hosts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._registered import reason

Result = Mapping[str, Any]

STAGES = OBSERVED, INSPECTED, PULLED = "observed", "inspected", "pulled"


@dataclass
class Contact:
    """How the hosts of the play answered."""

    observations: dict[str, Result] = field(default_factory=dict)
    # By host, the reason.
    unreachable: dict[str, str] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    # By host: the version that it has, and the one that is needed.
    old_pythons: dict[str, Mapping[str, str]] = field(default_factory=dict)
    # By host, then image: why a pull failed.
    failed_pulls: dict[str, Mapping[str, str]] = field(default_factory=dict)
    # By gateway host: the result of its inspection.
    gateways: dict[str, Result] = field(default_factory=dict)
    # How far the run has come.
    stage: str = OBSERVED

    def add_gateways(self, results: Iterable[Result]) -> None:
        if self.stage != OBSERVED:
            self.gateways = {result["__plan_gateway"]: result for result in results}

    def add(self, host: str, observed: Result, inspected: Result, pulled: Result) -> None:
        """The result of a task that did not run on the host is empty."""
        results = [(observed, "observation"), (inspected, "inspection"), (pulled, "ids")]
        for result, expected in results[: STAGES.index(self.stage) + 1]:
            if (result or expected == "observation") and expected not in result:
                (self.unreachable if result.get("unreachable") else self.unreadable)[host] = reason(result)
                self.old_pythons.update({host: result["python"]} if "python" in result else {})
                return
        seen = self.observations[host] = dict(observed["observation"])
        if self.stage != OBSERVED:
            seen["inspection"] = inspected.get("inspection")
        if self.stage == PULLED and pulled:
            seen["images"] = {**seen["images"], **pulled["ids"]}
            seen["inspection"] = {**seen["inspection"], "images": {**seen["inspection"]["images"], **pulled["images"]}}
            self.failed_pulls[host] = pulled["failures"]
