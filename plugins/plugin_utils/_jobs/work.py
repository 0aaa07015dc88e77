"""What a job has decided to do."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils._facts import InspectionOrder
from ...module_utils._messages import MemberRef, Pull
from .._gateway.routing import GatewayWork
from .._reports.console import Remarks
from .._reports.monitoring import MonitoringFiles
from .._rollout.change import Change
from .._rollout.state import Recording
from .._weights.state import Distribution
from .stage import Stage


@dataclass
class Work:
    remarks: Remarks = field(default_factory=Remarks)
    # By host: what to inspect before deciding for good, and whose logs to collect.
    inspections: dict[str, InspectionOrder] = field(default_factory=dict)
    logs: dict[str, list[MemberRef]] = field(default_factory=dict)
    # By host and image.
    pulls: dict[tuple[str, str], Pull] = field(default_factory=dict)
    weights: list[Distribution] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    # By pool, how many replicas may be away at once.
    budgets: dict[str, int] = field(default_factory=dict)
    # By service.
    gateways: dict[str, GatewayWork] = field(default_factory=dict)
    history: dict[str, Recording] = field(default_factory=dict)
    monitoring: MonitoringFiles | None = None
    history_file: str = ""
    # The first stage of benchmark.yml or evaluate.yml.
    measuring: Stage | None = None

    @property
    def needs_rollout(self) -> bool:
        return bool(self.changes or self.history) or any(work.first or work.last for work in self.gateways.values())
