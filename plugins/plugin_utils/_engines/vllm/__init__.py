"""vllm-ascend, on one host and across hosts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ....module_utils._findings import Findings
from ..._inventory.command_line import CommandLine
from ..._inventory.service import Version
from ..._planner.layout import Layout
from ..interface import Engine, Launch
from . import flags, launch, options, rules


class Vllm(Engine):
    name = "vllm"
    other_names = ("vllm-ascend",)
    oldest = (0, 7, 0)
    newest = flags.VERSIONS[-1]
    sizes = options.SIZES
    flag_keys = options.FLAG_KEYS
    secret_flags = options.SECRET_FLAGS
    repeatable_flags = options.REPEATABLE_FLAGS
    driver_paths = launch.DRIVER_PATHS

    def name_options(self, line: CommandLine, findings: Findings) -> Iterable[tuple[str, Any]]:
        return options.name_options(line, findings)

    def read_options(self, given: Mapping[str, Any], version: Version, findings: Findings) -> dict[str, Any]:
        return options.read_options(given, version, findings)

    def fewest_devices(self, given: Mapping[str, int]) -> int:
        return super().fewest_devices(given) * given.get("dcp", 1)

    def check_sizes(self, sizes: dict[str, int], nodes: int, per_node: int, findings: Findings) -> None:
        rules.check_sizes(sizes, nodes, per_node, findings)

    def launch(self, layout: Layout, findings: Findings) -> list[Launch]:
        return launch.members(layout, findings)
