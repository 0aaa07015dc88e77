"""MindIE, on one host and across hosts."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

from ....module_utils._findings import Findings
from ..._inventory import values
from ..._inventory.command_line import CommandLine
from ..._inventory.service import Version
from ..._planner.layout import Layout
from ..interface import Engine, Launch
from . import launch, options, parallelism


class MindIE(Engine):
    name = "mindie"
    oldest = (1, 0, 0)
    newest = (3, 0, 0)
    sizes = dict.fromkeys(options.SIZE_FLAGS.values(), values.integer(1, 65536))
    own_keys = dict.fromkeys(["mindie_config"], values.mapping)
    flag_keys = options.FLAG_KEYS
    driver_paths = launch.DRIVER_PATHS

    def name_options(self, line: CommandLine, findings: Findings) -> Iterable[tuple[str, Any]]:
        return options.name_options(line, findings)

    def read_options(self, given: Mapping[str, Any], version: Version, findings: Findings) -> dict[str, Any]:
        return options.read_options(given, findings)

    def fewest_devices(self, given: Mapping[str, int]) -> int:
        attention = super().fewest_devices(given) * given.get("sp", 1)
        return math.lcm(attention, given.get("moe_tp", 1) * given.get("moe_ep", 1))

    def check_sizes(self, sizes: dict[str, int], nodes: int, per_node: int, findings: Findings) -> None:
        parallelism.check_sizes(sizes, nodes, per_node, findings)

    def launch(self, layout: Layout, findings: Findings) -> list[Launch]:
        return launch.members(layout, findings)
