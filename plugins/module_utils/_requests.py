"""Every kind of request that the controller sends to a host, and of result that comes back.

Ansible sends a host each file that a module names in an import, even for a type. This file names nearly all of them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._messages import ObservationRequest, ObservationResult

if TYPE_CHECKING:
    from ._containers.survey import FoundContainer, SurveyRequest
    from ._facts import Inspection, InspectionOrder
    from ._gateway.messages import (
        AccessOrder,
        AccessResult,
        UsageQuestions,
        UsageRow,
    )
    from ._host.evidence import Evidence, EvidenceOrder
    from ._host.maintenance import MaintenanceOrder, MaintenanceReport
    from ._load.messages import Measurement, MeasurementNews
    from ._messages import Logs, MemberRef, Orders, OrdersResult, Pull, Pulled
    from ._npu import messages as npu
    from ._npu.messages import DeviceObservation, DeviceQuestions, DeviceSettings
    from ._weights import messages as transfer


class Request(ObservationRequest, total=False):
    access: AccessOrder
    usage: UsageQuestions
    inspect: InspectionOrder
    pull: Pull
    logs: list[MemberRef]
    orders: Orders
    measurement: Measurement
    weights: transfer.Order
    observe_devices: DeviceQuestions
    # By device id.
    set_devices: dict[str, DeviceSettings]
    maintenance: MaintenanceOrder
    health: None
    ping: list[npu.DevicePing]
    load_test: npu.LoadTest
    evidence: EvidenceOrder
    survey: SurveyRequest


class Result(ObservationResult, total=False):
    """It has the keys of the request."""

    access: AccessResult
    usage: list[UsageRow]
    # With `usage`: the addresses of the gateway hosts that may have counts of those days.
    gateway_hosts: list[str]
    inspect: Inspection
    pull: Pulled
    # By replica.
    logs: dict[str, Logs]
    orders: OrdersResult
    measurement: MeasurementNews
    weights: transfer.WeightsResult
    observe_devices: DeviceObservation
    set_devices: None
    maintenance: MaintenanceReport
    health: npu.HostHealth
    ping: list[npu.PingAnswer]
    load_test: list[npu.Bandwidth]
    evidence: Evidence
    survey: list[FoundContainer]
