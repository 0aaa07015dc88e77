"""Writes an inventory as YAML that is easy to edit, quoting every name and value that needs it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._words import listed

FORMAT = 1

_HEADER = f"""\
---
# npufleet.ascend inventory, format {FORMAT}
# Written by discover.yml from what the hosts said. It is yours to edit: deploy.yml compares it with the hosts,
# and network.yml gives the devices the ascend_device_* values. Services go in group_vars, or in a file for -e.
"""
# These stay host variables, even where all hosts have the same value.
_HOST_VARIABLES = (
    "ansible_host",
    "ascend_address",
    "ascend_device_ips",
    "ascend_super_device_ids",
    "ascend_maintenance",
)
# Text that YAML reads as text without quotes: a name or path, an IPv4 address or range, or a range of devices.
_BARE = re.compile(r"[A-Za-z_/][\w./-]*|\d+(\.\d+){3}(-[\d.]+)?|\d\d?-\d\d?", re.ASCII)
_KEYWORDS = ("y", "n", "yes", "no", "true", "false", "on", "off", "null")
_WIDTH = 120


class InventoryEntry(NamedTuple):
    comment: str
    variables: dict[str, Any]


def format_of(text: bytes) -> int:
    """Returns the format that a discovered inventory's first comment names, or 0 for any other file."""
    match = re.match(rb"[^#]*#\s*npufleet\.ascend inventory, format (\d{1,9})", text)
    return int(match[1]) if match else 0


def inventory_text(
    entries: Mapping[str, InventoryEntry],
    main_groups: Mapping[str, Sequence[str]],
    other_groups: Mapping[str, Sequence[str]],
    settings: Mapping[str, Any],
    withheld: Sequence[str],
) -> str:
    """Renders the inventory. A host's variables go in the first group that has it, `settings` in the very first."""
    header = _HEADER + (
        f"# Not copied, since they may hold secrets: {listed(withheld, most=99)}.\n" if withheld else ""
    )
    blocks: list[str] = []
    unwritten = dict(entries)
    for group, members in {**main_groups, **other_groups}.items():
        own = {host: unwritten.pop(host) for host in members if host in unwritten}
        # The group's variables would also reach a member that is described elsewhere.
        shared = _shared(list(own.values())) if group in main_groups and len(own) == len(members) else {}
        if not blocks:
            shared.update(settings)
        blocks.append("".join(_group(group, members, own, shared)))
    return "\n".join([header, *blocks])


def _shared(entries: Sequence[InventoryEntry]) -> dict[str, Any]:
    candidates = entries[0].variables.items() if len(entries) > 1 else ()
    return {
        name: value
        for name, value in candidates
        if name not in _HOST_VARIABLES and all(entry.variables.get(name) == value for entry in entries)
    }


def _group(
    name: str, members: Sequence[str], entries: Mapping[str, InventoryEntry], shared: Mapping[str, Any]
) -> Iterator[str]:
    yield f"{_text(name)}:\n"
    if shared:
        yield "  vars:\n"
        yield from _variables(shared, "    ")
    yield "  hosts:\n" if members else "  hosts: {}\n"
    for host in members:
        comment, variables = entries.get(host, InventoryEntry("", {}))
        yield f"    {_text(host)}:" + (f"  # {_escaped(comment)}\n" if comment else "\n")
        yield from _variables({key: value for key, value in variables.items() if key not in shared}, "      ")


def _variables(variables: Mapping[str, Any], indent: str) -> Iterator[str]:
    for name, value in variables.items():
        line = f"{indent}{name}: {_value(value)}\n"
        if len(line) > _WIDTH and isinstance(value, dict):
            entries = (f"{indent}  {_value(key)}: {_value(entry)}\n" for key, entry in value.items())
            line = f"{indent}{name}:\n" + "".join(entries)
        elif len(line) > _WIDTH and isinstance(value, list):
            line = f"{indent}{name}:\n" + "".join(f"{indent}  - {_value(entry)}\n" for entry in value)
        yield line


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_value(key)}: {_value(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str):
        return ("!unsafe " if re.search(r"\{[{%#]", value) else "") + _text(value)
    return "null" if value is None else str(value).lower()


def _text(text: str) -> str:
    if _BARE.fullmatch(text) and text.lower() not in _KEYWORDS:
        return text
    return '"' + _escaped(re.sub(r'["\\]', r"\\\g<0>", text)) + '"'


def _escaped(text: str) -> str:
    return "".join(character if character.isprintable() else f"\\U{ord(character):08x}" for character in text)
