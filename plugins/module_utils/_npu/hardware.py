"""The Ascend product families, and the names by which people and tools call them."""

from __future__ import annotations

import re
from typing import NamedTuple


class Family(NamedTuple):
    devices: int
    highest_device_id: int
    memory_gib: int
    names: str


# Whole names only: a bare 910B is the first generation, and a bare Ascend910 is A3.
FAMILIES = {
    "a2": Family(8, 15, 64, r"(atlas)?((800|900|200|300)[it]?)?a2(box16|pod)?|(ascend)?910b([1-4]|2c|41)"),
    "a3": Family(16, 15, 64, r"(atlas)?((800|900)[it]?)?a3(superpod)?|ascend910|(ascend)?910(c|93(\d\d)?)"),
    "310p": Family(8, 31, 43, r"(ascend)?310p\d?|(atlas)?300i(duo|pro)"),
}


def family_of(name: str) -> str | None:
    squeezed = re.sub(r"[\s_-]", "", name.lower())
    return next((key for key, family in FAMILIES.items() if re.fullmatch(family.names, squeezed)), None)
