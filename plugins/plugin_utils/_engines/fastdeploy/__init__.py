"""FastDeploy, from an image that the operator has built: on one host, across hosts, and as prefill and decode."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ....module_utils._findings import Findings
from ..._inventory.command_line import CommandLine, Options
from ..._inventory.values import Version
from ..._planner.engine import Engine, Launch
from ..._planner.layout import Layout, Split
from ..shapes import attention_suits
from . import flags, launch, options, rules, signatures, splitwise


class FastDeploy(Engine):
    name = "fastdeploy"
    # Version 1 is another product, for vision models.
    oldest = (2, 0, 0)
    newest = flags.VERSION
    sizes = flags.SIZES
    # Prefill and decode find each other in Redis.
    pairing_roles = ()
    flag_keys = flags.FLAG_KEYS
    secret_flags = flags.SECRET_FLAGS
    driver_paths = launch.DRIVER_PATHS
    dialect = flags.DIALECT
    signatures = signatures.SIGNATURES

    def name_options(self, line: CommandLine, findings: Findings) -> Iterable[tuple[str, Any]]:
        return options.name_options(line, findings)

    def read_options(self, given: Options, version: Version, findings: Findings) -> Options:
        return options.read_options(given, version, findings)

    def check_sizes(self, sizes: dict[str, int], nodes: int, per_node: int, findings: Findings) -> None:
        sizes.setdefault("ep", False)
        rules.check_devices(nodes, per_node, findings)

    def launch(self, layout: Layout, findings: Findings) -> list[Launch]:
        return [launch.member(layout, slot, findings) for slot in layout.slots]

    def check_split(self, split: Split, findings: Findings) -> None:
        splitwise.check(split, findings)

    def pairing(self, split: Split) -> object:
        return [super().pairing(split), splitwise.agreement(split.prefill[0].service)]

    def suits(self, tp: int, layout: Layout) -> bool:
        return attention_suits(tp, layout.model)


ENGINE = FastDeploy()
