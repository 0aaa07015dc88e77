"""Lays a service's own keys over those of a variant, and tells how much hardware the result takes."""

from __future__ import annotations

import json
import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import cycle
from typing import NamedTuple

from ....module_utils._findings import Findings
from ....module_utils._npu.hardware import FAMILIES
from .. import values
from ..engine import EngineInfo
from ..fields import read_value, section
from ..service import SIDES
from ..service_keys import KEYS, SetBy, may_set, sides_inherit
from ..sides import merged_over, normalised
from ..values import RawMapping
from .recipe import ChosenVariant

# The keys of a prefill/decode service that belong to neither side.
_OF_THE_WHOLE = [key for key in KEYS if key not in SIDES and not (may_set(SetBy.SIDE, key) and sides_inherit(key))]


class ReplicaSize(NamedTuple):
    nodes: int
    devices: int


def definition(choice: ChosenVariant, own: RawMapping, findings: Findings) -> RawMapping:
    """Returns the service as it would be written without a recipe. With sides, each of them holds all of its keys."""
    engine, model = choice.variant.engine, choice.recipe.model
    facts = {"engine": engine.name, "model_config": model.config or None, "weights_gib": model.weights_gib}
    given = [_level(level, engine, findings) for level in (choice.variant.service, own)]
    whole = _layered([facts, *given])
    sides = [side for side in SIDES if any(side in level for level in given)]
    result = {key: value for key, value in whole.items() if key in _OF_THE_WHOLE or not sides}
    for side in sides:
        levels = [facts]
        for level in given:
            # What the service gives for both sides also wins over what the variant gives for one.
            levels.append({key: value for key, value in level.items() if key not in (*_OF_THE_WHOLE, *SIDES)})
            levels.append(_level(read_value(level.get(side) or {}, section, findings, side) or {}, engine, findings))
        result[side] = _layered(levels)
    return result


def _level(raw: RawMapping, engine: EngineInfo, findings: Findings) -> RawMapping:
    """Prepares keys for merging. Sizes that follow from flags become keys, so that they win over earlier levels."""
    level = normalised(dict(raw), engine, findings)
    for key, size in engine.implied_keys(level.get("args") or {}).items():
        within, __, name = key.partition(".")
        if within == "parallel" and isinstance(level.setdefault(within, {}), dict):
            level[within] = {name: size, **level[within]}
    return level


def _layered(levels: Sequence[RawMapping]) -> RawMapping:
    """Merges the levels. A later level wins."""
    whole_flags = {flag for level in levels for flag in level.get("args") or () if "." not in flag}
    result: RawMapping = {}
    for level in levels:
        # A secret takes the place of an earlier plain variable.
        secrets = values.or_none(values.mapping, level.get("secret_env")) or {}
        result = merged_over(result, {"env": dict.fromkeys(secrets)} if secrets and "env" in result else {})
        result = reduce(merged_over, _without_dots(level, whole_flags), result)
        if level.get("model_config"):  # A config describes a model in full, so it is not merged.
            result["model_config"] = level["model_config"]
    return result


def _without_dots(level: RawMapping, whole_flags: Collection[str]) -> Iterator[RawMapping]:
    """Turns --name.key into a change of the JSON of --name. Given both flags, the engine would drop --name."""
    options = level.get("args") or {}
    dotted = [flag for flag in options if "." in flag and flag.partition(".")[0] in whole_flags and flag[-1] != "+"]
    yield {**level, "args": {flag: options[flag] for flag in options if flag not in dotted}} if dotted else level
    for flag in dotted:
        value = options[flag]
        with suppress(ValueError, TypeError, RecursionError):
            value = json.loads(value)
        yield {"args": reduce(lambda inner, key: {key: inner}, reversed(flag.split(".")), value)}


def replica_size(level: RawMapping, per_host: int) -> ReplicaSize:
    """The size of one replica of a service or a side. A bad value counts as left out; it is reported later."""
    sizes = values.or_none(values.mapping, level.get("parallel")) or {}
    nodes = _count(level.get("nodes"))
    per_host = len(values.or_none(values.device_ids, level.get("devices", [])) or ()) or per_host
    devices = math.prod(_count(sizes.get(key)) for key in ("tp", "dp", "pp", "cp"))
    if "tp" not in sizes:
        devices = max(devices, nodes * per_host)
    return ReplicaSize(max(nodes, math.ceil(devices / per_host)), devices)


def _count(value: object) -> int:
    return values.or_none(values.integer(), value) or 1


def smallest(service: RawMapping, per_host: int) -> ReplicaSize:
    """The size of one replica, or of one replica for each side together."""
    sides = [service[side] for side in SIDES if side in service]
    sizes = [replica_size(level, per_host) for level in sides or [service]]
    together = max if _share_hosts(sides) else sum
    return ReplicaSize(together(size.nodes for size in sizes), sum(size.devices for size in sizes))


def smallest_of(choice: ChosenVariant) -> ReplicaSize:
    return smallest(definition(choice, {}, Findings()), FAMILIES[choice.variant.hardware].devices)


def _share_hosts(sides: Sequence[RawMapping]) -> bool:
    ids = [values.or_none(values.device_ids, side.get("devices", [])) for side in sides]
    return len(ids) > 1 and all(ids) and set(ids[0] or ()).isdisjoint(ids[1] or ())


def deal_hosts(service: RawMapping, hosts: Sequence[str], per_host: int, ratio: int) -> dict[str, list[str]]:
    """Gives hosts to the sides in turn, a replica at a time, so that more hosts at the end move no replica."""
    dealt: dict[str, list[str]] = {side: [] for side in SIDES}
    if _share_hosts([service[side] for side in SIDES]):
        return {side: list(hosts) for side in SIDES}
    start = 0
    for side in _turns(service, ratio):
        end = start + replica_size(service[side], per_host).nodes
        if end > len(hosts):
            break
        dealt[side] += hosts[start:end]
        start = end
    return dealt


def _turns(service: RawMapping, ratio: int) -> Iterator[str]:
    """Yields the side of each next replica: `ratio` prefill replicas for each decode replica, up to `replicas`."""
    left = {side: values.or_none(values.integer(0), service[side].get("replicas")) for side in SIDES}
    for side in cycle([*SIDES, *[SIDES[0]] * (ratio - 1)]):
        if not any(count is None or count > 0 for count in left.values()):
            return
        count = left[side]
        if count != 0:
            left[side] = None if count is None else count - 1
            yield side
