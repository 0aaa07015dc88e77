"""Cuts files into parcels for Ansible's own connection, which can only put whole files, and cannot resume one."""

from __future__ import annotations

from pathlib import Path
from typing import IO, Any

from ...module_utils._weights.copy import CopyError
from ...module_utils._weights.manifest import BLOCK_BYTES

_SMALLEST, _LARGEST = 32 << 20, 512 << 20


def pack(directory: Path, ranges: list[list[Any]], total: int, parcel: IO[bytes]) -> list[list[Any]]:
    """Writes the start of `ranges` to the parcel, and returns the ranges that it holds."""
    room, packed = min(max(total // 16, _SMALLEST), _LARGEST), []
    for name, offset, length in ranges:
        taken = min(length, room)
        if not taken:
            break
        with (directory / name).open("rb") as file:
            file.seek(offset)
            while file.tell() < offset + taken:
                if not parcel.write(file.read(min(offset + taken - file.tell(), BLOCK_BYTES))):
                    raise CopyError("host", f"{directory / name} on the controller became shorter")
        packed.append([name, offset, taken])
        room -= taken
    parcel.flush()
    return packed
