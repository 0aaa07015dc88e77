"""Reads a service's `rollout`, with its gate."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils._findings import Findings
from ...module_utils._load.messages import GateCheck
from .._words import shown
from . import expressions, values
from .fields import read_fields, section
from .sections import regular_expression
from .service import Gate, RolloutSettings
from .service_keys import mapping_or_switch
from .values import RawMapping

_MOST_CHECKS = 16
# In percent, for a gate that the operator asked for.
_MAX_SLOWDOWN = 20
# A bare number up to this may be meant as a factor or a fraction, so it needs its percent sign.
_LARGEST_FACTOR = 2
_DAY_SECONDS = 86400


def _count_or_percentage(value: Any) -> str:
    word = values.tidy(str(value)).replace(" ", "")
    if not re.fullmatch(r"[1-9][0-9]{0,5}|([1-9][0-9]?|100)%", word):
        raise values.BadValue(f"is {word[:20]}", "use a count from 1, or a percentage such as 25%")
    return word


def _seconds(value: Any) -> int:
    return values.integer(0, _DAY_SECONDS)(value.strip().removesuffix("s") if isinstance(value, str) else value)


def _rollback(value: Any) -> bool | str:
    if isinstance(value, str) and values.tidy(value).lower() == "service":
        return "service"
    switch = values.or_none(values.boolean, value)
    if switch is None:
        raise values.BadValue(f"is {shown(value)}", "use true, false or service")
    return switch


def _percentage(value: Any) -> float:
    """A bare 0.2 could mean a fifth, or a fifth of a percent."""
    match = re.fullmatch(r"([0-9]{1,4}(?:\.[0-9]{1,4})?) ?(%?)", values.tidy(str(value)))
    if not match or not (match[2] or (match[1].isdecimal() and int(match[1]) > _LARGEST_FACTOR)):
        raise values.BadValue(f"is {shown(value)}", "give a percentage with its sign, such as 20%")
    return float(match[1])


def _checks(value: Any) -> list[RawMapping]:
    entries = value if isinstance(value, list) else [value]
    if len(entries) > _MOST_CHECKS:
        raise values.BadValue(f"has {len(entries)} entries", f"give {_MOST_CHECKS} at most", "value.range")
    return list(map(section, entries))


KEYS: dict[str, values.Parser] = {
    "max_unavailable": _count_or_percentage,
    "max_surge": values.integer(0),
    "drain_timeout": _seconds,
    "rollback": _rollback,
    "gate": mapping_or_switch,
}
GATE_KEYS: dict[str, values.Parser] = {"max_slowdown": _percentage, "checks": _checks}
CHECK_KEYS: dict[str, values.Parser] = {"prompt": values.text, "expect": regular_expression}


def read_rollout(raw: RawMapping, findings: Findings) -> RolloutSettings:
    given = read_fields(raw, KEYS, findings, "rollout")
    if "gate" in given:
        gate = given["gate"]
        given["gate"] = None if gate is False else _read_gate({} if gate is True else gate, findings)
    return RolloutSettings(**given)


def _read_gate(raw: RawMapping, findings: Findings) -> Gate:
    given, checks = read_fields(raw, GATE_KEYS, findings, "rollout.gate"), list[GateCheck]()
    for entry in given.get("checks", ()):
        check = read_fields(entry, CHECK_KEYS, findings, "rollout.gate.checks")
        check.require(["prompt"], "give each check a prompt, and what to expect", findings, "rollout.gate.checks")
        expressions.check_expect(check.get("expect", ""), findings, "rollout.gate.checks.expect")
        checks.append({"prompt": check.get("prompt", ""), "expect": check.get("expect")})
    return Gate(given.get("max_slowdown", _MAX_SLOWDOWN), tuple(checks))
