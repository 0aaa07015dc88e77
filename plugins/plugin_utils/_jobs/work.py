"""What a job has decided to do."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ...module_utils._facts import InspectionOrder
from ...module_utils._messages import MemberRef, Pull
from .._planner.layout import ReplicaKey
from .._reports.console import Remarks
from .._reports.monitoring import MonitoringFiles
from .._rollout.change import Change
from .._rollout.start import Agenda
from .._state.observations import PullKey
from .._state.situation import Intent
from .._weights.state import Distribution
from .stage import Stage


@dataclass
class Work:
    remarks: Remarks = field(default_factory=Remarks)
    # By host: what to inspect before deciding for good, and whose logs to collect.
    inspections: dict[str, InspectionOrder] = field(default_factory=dict)
    logs: dict[str, list[MemberRef]] = field(default_factory=dict)
    # The replicas that the inspections are for.
    inspected: Collection[ReplicaKey] = ()
    pulls: dict[PullKey, Pull] = field(default_factory=dict)
    weights: list[Distribution] = field(default_factory=list)
    agenda: Agenda = field(default_factory=Agenda)
    # The changes in the order in which they are expected to begin.
    waves: Sequence[Sequence[Change]] = ()
    # With this, the job is to decide again.
    again_with: Intent | None = None
    monitoring: MonitoringFiles | None = None
    history_file: str = ""
    # The first stage of benchmark.yml or evaluate.yml.
    measuring: Stage | None = None
