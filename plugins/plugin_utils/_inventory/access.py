"""Parses the keys of a service that say who reaches it, and how much of the traffic it gets."""

from __future__ import annotations

import re
import unicodedata
from typing import Any

from .._words import shown
from . import values


def percentage(value: Any) -> float:
    text = unicodedata.normalize("NFKC", str(value)).strip() if isinstance(value, (str, int, float)) else ""
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) *(%?)", text)
    # A bare 0.1 or 1 may be meant as a fraction.
    if not found or (not found[2] and 0 < float(found[1]) <= 1):
        raise values.BadValue(f"is {shown(value)}", "give a percentage with its sign, such as 10%")
    if float(found[1]) > 100:
        raise values.BadValue(f"is {shown(value)}", "use a percentage from 0% to 100%", "value.range")
    return float(found[1])
