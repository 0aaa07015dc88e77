"""Gives each replica its own ports for LCCL, the library over which MindIE's devices on one host talk.

Rank 0 listens on a loopback port plus the number of each group of ranks, and the other ranks connect to it. Containers
share the host's loopback. So two replicas that load at the same time would take each other's port or ranks.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..._planner.engine import Port
from ..._planner.layout import Layout

VARIABLE = "LCAL_COMM_ID"
# LCCL refuses any other address.
_ADDRESS = "127.0.0.1"
_FIRST_DEFAULTS = 3
# Above Ray's workers. MindIE numbers its groups from 0, and has up to four for each device of an A3.
_BLOCKS = range(15040, 17088, 64)
# A service that shares devices has few of them, so its block is smaller. Its API port picks the block, and with a prime
# number of blocks, ports such as 8000 and 8100 pick different blocks.
_SHARED_BLOCKS = range(18048, 19936, 32)


def variables(layout: Layout, given: Mapping[str, str]) -> dict[str, str]:
    """Returns where the replica's devices meet. A port from `env` moves with the devices, as `port` does."""
    if not _is_used(layout):
        return {}
    if VARIABLE not in given:
        return {VARIABLE: f"{_ADDRESS}:{layout.port_block(_BLOCKS, _SHARED_BLOCKS)}"}
    port = _port_in(given)
    return {} if port is None else {VARIABLE: f"{_ADDRESS}:{port + _BLOCKS.step * layout.distance}"}


def ports(layout: Layout, env: Mapping[str, str]) -> list[Port]:
    """Lists the first port of the block. Whether the others are taken depends on the model."""
    port = _port_in(env) if _is_used(layout) else None
    return [] if port is None else [Port(port, "LCCL")]


def _is_used(layout: Layout) -> bool:
    """ATB_LLM_HCCL_ENABLE=1 does not count: the operators that join a product and its exchange still use LCCL."""
    return layout.service.defaults >= _FIRST_DEFAULTS and layout.per_node > 1 and layout.leader.hardware != "310p"


def _port_in(env: Mapping[str, str]) -> int | None:
    match = re.fullmatch(rf"{re.escape(_ADDRESS)}:([0-9]{{1,5}})", env.get(VARIABLE, ""))
    return int(match[1]) if match else None
