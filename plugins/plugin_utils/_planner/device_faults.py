"""Says whether a device is fit to serve, from its health and its fault codes, and what to do if it is not."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ...module_utils._facts import Device, HostFacts
from .._words import listed

_TABLE = Path(__file__).with_name("fault_codes.json")
_MOST_CODES_SHOWN = 4
REBOOT = "reboot the host, as `maintain.yml -e ascend_reboot=true` does"


class Level(NamedTuple):
    is_serious: bool
    remedy: str


# The levels of fault_codes.json, from the mildest to the worst.
_LEVELS = {
    "harmless": Level(False, "the vendor goes on using such a device; look into it if it stays"),
    "degraded": Level(False, "the device works, but more slowly; check its cooling and its cables"),
    "passing": Level(True, f"if it stays for more than a minute, {REBOOT}; if it comes back, have the card repaired"),
    "reset": Level(True, f"{REBOOT}; if it comes back, have the card repaired"),
    "avoid": Level(True, "start nothing new on it, and have the vendor look at it"),
    "repair": Level(True, "have the card repaired, since a reboot does not help"),
}


class Fault(NamedTuple):
    device: int
    # Whether nothing should be started on the device.
    is_serious: bool
    # Such as "reports Alarm, with the code 80E01801 (HBM: a memory error that could not be corrected)".
    description: str
    remedy: str

    @property
    def message(self) -> str:
        return f"device {self.device} {self.description}"


def faulty_devices(facts: HostFacts) -> dict[int, str]:
    """By id, the devices of a host that have a serious fault, each with a phrase such as "reports Alarm"."""
    faults = map(fault_of, facts["npu"]["devices"] if facts["npu"] else ())
    return {fault.device: fault.description for fault in faults if fault and fault.is_serious}


def fault_of(device: Device) -> Fault | None:
    """The worst code decides. Where a code is missing or not known, npu-smi's word for the health counts too."""
    health, codes = device["health"], device.get("fault_codes", [])
    if health.lower() == "ok" and not codes:
        return None
    levels = [_table()[code][0] for code in codes if code in _table()]
    worst = _LEVELS[max(levels, key=list(_LEVELS).index)] if levels else None
    is_explained = bool(codes) and len(levels) == len(codes)
    is_alarming = health.lower() == "critical" or (health.lower() == "alarm" and not is_explained)
    description = f"reports {health}"
    if codes:
        meanings = listed(map(_with_meaning, codes), most=_MOST_CODES_SHOWN)
        description += f", with the code{'s' if len(codes) > 1 else ''} {meanings}"
    if worst and (worst.is_serious or (is_explained and not is_alarming)):
        return Fault(device["id"], worst.is_serious, description, worst.remedy)
    remedy = f"see `npu-smi info -t health -i {device['card']} -c {device['chip']}`"
    return Fault(device["id"], is_alarming, description, remedy)


def _with_meaning(code: str) -> str:
    part_and_event = _table().get(code, [])[1:]
    return f"{code} ({': '.join(part_and_event)})" if part_and_event else code


@cache
def _table() -> dict[str, list[str]]:
    """By code: its level, and then its part and event if those are known. tools/fault_codes.py writes it."""
    return dict(json.loads(_TABLE.read_text(encoding="utf-8"))["codes"])
