"""Replaces what identifies a site. One thing gets one alias in the whole text, so that its relations can be read."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from ipaddress import IPv4Address, IPv6Address

_PUBLIC_NAMES = re.compile(
    r"localhost|(.+\.)?(docker\.io|quay\.io|ghcr\.io|myhuaweicloud\.com|huggingface\.co|hf-mirror\.com|modelscope\.cn"
    r"|github\.com|hiascend\.com|pytorch\.org)"
)
_LABEL = r"[a-z0-9][a-z0-9-]{0,62}"
# In a URL; and a registry, as in registry.example.com/name:tag or registry:5000/name.
_NAMED_HOSTS = re.compile(
    rf"(?:https?|tcp|redis)://(?:[^\s/@]+@)?([a-z][\w.-]*\w)(?![\w.])"
    rf"|(?<![\w./-])((?:{_LABEL}\.)+[a-z]{{2,}}(?=(?::\d+)?/[\w./-]+[:@]\w)|{_LABEL}(?=:\d+/[a-z]))",
    re.IGNORECASE,
)
_SERIALS = re.compile(
    r"\b(?:serial[ _]?(?:number|no)|[a-z]?die[ _]id|uuid|sn)[ \t]*[:=][ \t]*(\w[\w -]{4,}\w)", re.IGNORECASE
)
_MAC = re.compile(r"(?<![\w-])(?<!\b[0-9a-f]{2}:)(?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}(?!:?\w)", re.IGNORECASE)
_IPV6 = re.compile(r"(?<![0-9a-z])[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){1,7}:[0-9a-f]{0,4}(?![0-9a-z]|\.\d)", re.IGNORECASE)
# A version may have four parts too.
_IPV4 = re.compile(
    r"(?P<version>version[ \t\"']*[:=][ \t\"']*\d[\w.+-]*)|(?<!\d)\d{1,3}(?:\.\d{1,3}){3}(?!\d)", re.IGNORECASE
)
# How the roster of vllm-ascend's proxy spells an address.
_HEXADECIMAL = re.compile(r"\b0x0{0,14}([0-9a-f]{8})\b", re.IGNORECASE)


def with_aliases(text: str, hosts: Sequence[Iterable[str]]) -> str:
    """Each entry of `hosts` has all the names of one host."""
    serials = dict.fromkeys(_SERIALS.findall(text))
    text = _replace_words(text, {serial.lower(): f"SERIAL{number}" for number, serial in enumerate(serials, 1)})
    text = _replace_words(text, _host_aliases(text, hosts))
    mac = _numbering()
    text = _MAC.sub(lambda match: f"MAC{mac(match[0].lower().replace('-', ':'))}", text)
    return _mask_ipv4(_mask_ipv6(text))


def _numbering() -> Callable[[object], int]:
    numbers: dict[object, int] = {}
    return lambda thing: numbers.setdefault(thing, len(numbers) + 1)


def _host_aliases(text: str, hosts: Sequence[Iterable[str]]) -> dict[str, str]:
    aliases: dict[str, str] = {}
    for number, names in enumerate(hosts, 1):
        for name in filter(_is_private_name, map(str.lower, names)):
            aliases.setdefault(name, f"HOST{number}")
            aliases.setdefault(name.partition(".")[0], f"HOST{number}")
    other = _numbering()
    for name in ("".join(groups).lower() for groups in _NAMED_HOSTS.findall(text)):
        if name not in aliases and _is_private_name(name):
            aliases[name] = f"NAME{other(name)}"
    return aliases


def _is_private_name(name: str) -> bool:
    is_address = ":" in name or not name.strip("0123456789.")
    return not is_address and not _PUBLIC_NAMES.fullmatch(name)


def _replace_words(text: str, aliases: Mapping[str, str]) -> str:
    """A name is also found inside another, as a host's is in its replica's. Its domain goes with it."""
    if not aliases:
        return text
    words = "|".join(map(re.escape, sorted(aliases, key=len, reverse=True)))
    pattern = rf"(?<![a-z0-9])({words})(?![a-z0-9])(?:(?:\.[a-z][a-z0-9-]*){{2,}})?"
    return re.sub(pattern, lambda match: aliases[match[1].lower()], text, flags=re.IGNORECASE | re.ASCII)


def _mask_ipv6(text: str) -> str:
    """Maps addresses into 100::/64, which is reserved for traffic that is to be discarded."""
    number = _numbering()

    def alias(match: re.Match[str]) -> str:
        # A colon at either end may be punctuation.
        for spelling in (match[0], match[0].strip(":")):
            try:
                address = IPv6Address(spelling)
            except ValueError:
                continue
            is_plain = int(address) <= 1 or spelling.lower() == "::ffff"
            return match[0] if is_plain else match[0].replace(spelling, f"100::{number(address):x}")
        return match[0]

    return _IPV6.sub(alias, text)


def _mask_ipv4(text: str) -> str:
    """Maps addresses into the reserved 240.0.0.0/4. Each keeps its last part, and its neighbours in a /16 or /24."""
    number_of_16 = _numbering()
    numberings_of_24: dict[int, Callable[[object], int]] = {}
    # By an address as a number, its alias.
    seen: dict[int, str] = {}

    def alias(match: re.Match[str]) -> str:
        parts = [] if match["version"] else [int(part) for part in match[0].split(".")]
        if not parts or max(parts) > 255 or parts[0] in (0, 127, 255):
            return match[0]
        wide = number_of_16((parts[0], parts[1]))
        narrow = numberings_of_24.setdefault(wide, _numbering())(parts[2]) - 1
        return seen.setdefault(int(IPv4Address(bytes(parts))), f"{240 + wide // 256}.{wide % 256}.{narrow}.{parts[3]}")

    text = _IPV4.sub(alias, text)
    return _HEXADECIMAL.sub(lambda match: seen.get(int(match[1], 16), match[0]), text)
