"""Parses the output of npu-smi."""

from __future__ import annotations

import re

from .._facts import SmiDevice
from .._typing import TypedDict

_USAGE = re.compile(r"(\d+)\s*/\s*(\d+)")
_HEALTH = re.compile(r"OK|Warning|Alarm|Critical|UNKNOWN", re.IGNORECASE)


class SmiProcess(TypedDict):
    card: int
    chip: int
    pid: int


class SmiTable(TypedDict):
    devices: list[SmiDevice]
    processes: list[SmiProcess]


def parse_info(text: str) -> SmiTable:
    """The devices and processes in `npu-smi info`. Raises ValueError, quoting the text, if it holds no table."""
    rows = [line.strip().strip("|").split("|") for line in text.splitlines() if line.lstrip().startswith("|")]
    process_header = next((i for i, row in enumerate(rows) if "Process id" in "|".join(row)), len(rows))
    device_rows = rows[:process_header]
    id_column = next((row[0].split()[-1] for row in device_rows if row[0].split()[:1] == ["Chip"]), "")
    devices = [
        _device(first, second, id_column)
        for first, second in zip(device_rows, [*device_rows[1:], []])
        if _starts_device(first)
    ]
    if not devices:
        raise ValueError(f"no device table in the output of npu-smi: {text.strip()[:300]!r}")
    return {"devices": devices, "processes": [_process(row) for row in rows[process_header:] if _is_process(row)]}


def parse_fields(text: str) -> dict[str, str]:
    """The `name : value` lines of `npu-smi info -t ...`."""
    pairs = (line.partition(":") for line in text.splitlines())
    return {name.strip(): value.strip() for name, colon, value in pairs if colon}


def parse_fault_codes(text: str) -> list[str]:
    """The codes in `npu-smi info -t health -i CARD -c CHIP`, which leaves out leading zeros."""
    codes = re.findall(r"\b(?:0X)?([0-9A-F]{4,8})\b", parse_fields(text).get("Error Code", "").upper())
    return [code.zfill(8) for code in dict.fromkeys(codes)]


def _starts_device(row: list[str]) -> bool:
    return len(row) >= 3 and bool(re.match(r"\s*\d+\s", row[0]) and _HEALTH.fullmatch(row[-2].strip()))


def _device(first: list[str], second: list[str], id_column: str) -> SmiDevice:
    card, *name = " ".join(first[:-2]).split()
    ids = " ".join(second[:-2]).split()
    usage = _USAGE.findall(second[-1]) if second else []
    has_id_column = id_column in ("Phy-ID", "Device")
    if not usage or _starts_device(second) or not all(map(str.isdecimal, ids)) or (has_id_column and len(ids) != 2):
        raise ValueError(f"cannot read the second row of NPU {card} in the output of npu-smi: {'|'.join(second)!r}")
    used, total = usage[-1]
    return {
        # Tables with neither column are from products with one chip a card, whose card id is the physical id.
        "id": int(ids[1] if has_id_column else card),
        "id_is_physical": id_column != "Device",
        "card": int(card),
        "chip": int(ids[0]) if ids else 0,
        "name": " ".join(name),
        "health": first[-2].strip(),
        "memory_total_mb": int(total),
        "memory_used_mb": int(used),
    }


def _is_process(row: list[str]) -> bool:
    return len(row) >= 3 and bool(re.fullmatch(r"\s*\d+(\s+\d+)?\s*", row[0])) and row[1].strip().isdecimal()


def _process(row: list[str]) -> SmiProcess:
    card, *chip = row[0].split()
    return {"card": int(card), "chip": int(chip[0]) if chip else 0, "pid": int(row[1])}
