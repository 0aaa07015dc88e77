"""Reads IP addresses, and lists and ranges of them."""

from __future__ import annotations

import ipaddress
import re
from typing import Any

from .._words import shown
from .values import HIGHEST_DEVICE_ID, MOST_DEVICES, BadValue, integer, items, text, tidy

# A subnet with a longer prefix has no addresses besides those of the network and of broadcasts.
_LONGEST_PREFIX = 30


def address(value: Any) -> str:
    """Parses an IP address into its canonical spelling, since engines compare addresses as text."""
    result = as_address(text(value))
    if result is None:
        fix = "give an IPv4 or IPv6 address, with no mask"
        raise BadValue(f"holds {shown(value)}, which is not an IP address", fix)
    return result


def as_address(word: object) -> str | None:
    try:
        return None if "%" in str(word) else str(ipaddress.ip_address(tidy(str(word)).strip("[]")))
    except ValueError:
        return None


def host_address(value: Any) -> str:
    result = address(value)
    if is_wildcard(result):
        raise BadValue(f"holds {result}, which is nobody's address", "give the address that is set on it")
    return result


def is_wildcard(word: str) -> bool:
    return word in ("0.0.0.0", "::")


def is_loopback(word: str) -> bool:
    return word.startswith("127.") or word == "::1"


def reachable(listen: str, own_address: str) -> str:
    """Returns the address at which to call a server that listens on `listen`."""
    return own_address if is_wildcard(listen) else listen


def endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def url(host: str, port: int, path: str = "", secure: bool = False) -> str:
    return f"{'https' if secure else 'http'}://{endpoint(host, port)}{path}"


def subnet(value: Any) -> str:
    word = tidy(text(value)).replace(" ", "")
    try:
        network = ipaddress.IPv4Network(word, strict=False)
    except ValueError:
        network = None
    if network is None or "/" not in word or network.prefixlen > _LONGEST_PREFIX:
        raise BadValue(f"is {shown(value)}", "give an IPv4 subnet, such as 198.51.100.0/24")
    return str(network)


def device_addresses(value: Any) -> list[str] | dict[int, str]:
    """Parses the addresses of a host's devices: a list or range in device order, or a mapping by device id."""
    if isinstance(value, dict) and value:
        return {integer(0, HIGHEST_DEVICE_ID)(device): host_address(ip) for device, ip in value.items()}
    result = [ip for item in items(value) for ip in _expand(text(item))]
    if not 0 < len(result) <= MOST_DEVICES:
        raise BadValue(f"holds {len(result)} addresses", f"give one for each device, {MOST_DEVICES} at most")
    return result


def _expand(item: str) -> list[str]:
    """Returns the addresses of a range such as 198.51.100.11-18, or a single address."""
    start, dash, end = item.partition("-")
    first = ipaddress.ip_address(host_address(start))
    if not dash:
        return [str(first)]
    if re.fullmatch(r"[0-9a-fA-F]+", end):  # Only the last part is given.
        end = re.sub(r"[0-9a-f]+$", end, first.exploded)
    last = ipaddress.ip_address(address(end))
    count = int(last) - int(first) + 1
    if first.version != last.version or count < 1:
        raise BadValue(f"holds the range {item}, which does not ascend", "write first-last, as in 198.51.100.11-18")
    if count > MOST_DEVICES:
        fix = f"a host has at most {MOST_DEVICES} devices; give one address for each"
        raise BadValue(f"holds the range {item} of {count} addresses", fix, "value.range")
    return [str(first + offset) for offset in range(count)]
