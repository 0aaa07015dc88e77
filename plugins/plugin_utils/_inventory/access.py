"""Parses the keys of a service that say who reaches it, and how much of the traffic it gets."""

from __future__ import annotations

import ipaddress
import re
import unicodedata
from typing import Any

from .._words import shown
from . import values

ANY_CALLER = "any"


def callers(value: Any) -> tuple[str, ...]:
    """Parses `allow_from`: any, or addresses and networks."""
    words = values.names(value)
    if [word.lower() for word in words] == [ANY_CALLER]:
        return (ANY_CALLER,)
    try:
        # An IPv6 zone, after the %, can hold any text and must not reach a packet filter. So it is made invalid.
        return tuple(str(ipaddress.ip_network(word.replace("%", "?"), strict=False)) for word in words)
    except ValueError:
        fix = "use any, or addresses and networks such as [192.0.2.0/28]"
        raise values.BadValue(f"is {shown(value)}", fix) from None


def percentage(value: Any) -> float:
    text = unicodedata.normalize("NFKC", str(value)).strip() if isinstance(value, (str, int, float)) else ""
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) *(%?)", text)
    # A bare 0.1 or 1 may be meant as a fraction.
    if not found or (not found[2] and 0 < float(found[1]) <= 1):
        raise values.BadValue(f"is {shown(value)}", "give a percentage with its sign, such as 10%")
    if float(found[1]) > 100:
        raise values.BadValue(f"is {shown(value)}", "use a percentage from 0% to 100%", "value.range")
    return float(found[1])
