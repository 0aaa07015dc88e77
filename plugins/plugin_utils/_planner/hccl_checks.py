"""What HCCL needs of a replica's devices and variables, under any engine."""

from __future__ import annotations

from ...module_utils._findings import Findings
from .._words import id_ranges
from .layout import Layout, Slot

_MODULE_SIZE = 8
_MOST_ALL_TO_ALL_310P = 4


def check(layout: Layout, findings: Findings) -> None:
    if layout.world < 2:
        return
    for slot in layout.slots:
        on_host = findings.about(hosts=[slot.host.name])
        _check_timeout(layout, slot, on_host)
        if slot.host.hardware == "a2" and layout.nodes == 1:
            _check_modules(layout, slot, on_host)
        elif (
            slot.host.hardware == "a3"
            and len(slot.devices) > 1
            and any(n ^ 1 not in slot.devices for n in slot.devices)
        ):
            message = f"devices {id_ranges(slot.devices)} split a card, which the vendor's scheduler never does on A3"
            on_host.warning("devices.topology", message, "use whole cards: 0-1, 2-3 and so on")
    experts_on = layout.world if layout.sizes.get("ep") else layout.sizes.get("moe_ep", 1)
    if layout.leader.hardware == "310p" and experts_on > _MOST_ALL_TO_ALL_310P:
        message = f"experts lie on {experts_on} devices, and on 310P all-to-all ends at {_MOST_ALL_TO_ALL_310P}"
        findings.warning("devices.topology", message, "use tensor parallelism for the experts")


def _check_modules(layout: Layout, slot: Slot, findings: Findings) -> None:
    """An A2 server with 16 devices has two modules, and only devices in the same position are wired across."""
    first, second = ({n % _MODULE_SIZE for n in slot.devices if n // _MODULE_SIZE == module} for module in (0, 1))
    uses_roce = layout.service.on(slot.host.name).env.get("HCCL_INTRA_ROCE_ENABLE") == "1"
    if first and second and first != second and not uses_roce:
        report = findings.error if layout.sizes["tp"] == layout.world else findings.warning
        message = f"devices {id_ranges(slot.devices)} take different positions in the modules 0-7 and 8-15"
        fix = "stay in one module, pair 0 with 8, 1 with 9 and so on, or set env.HCCL_INTRA_ROCE_ENABLE: 1"
        report("devices.topology", message, fix)


def _check_timeout(layout: Layout, slot: Slot, findings: Findings) -> None:
    seconds = layout.service.on(slot.host.name).env.get("HCCL_CONNECT_TIMEOUT")
    if seconds and not (seconds.isdecimal() and 120 <= int(seconds[:18]) <= 7200):
        findings.error("value.range", f"HCCL refuses {seconds!r} as HCCL_CONNECT_TIMEOUT", "use 120 to 7200")
