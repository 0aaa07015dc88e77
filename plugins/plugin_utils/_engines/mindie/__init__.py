"""The MindIE engine."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

from ....module_utils._facts import ImageSearch
from ....module_utils._findings import Findings
from ....module_utils._messages import QueueMetrics
from ..._inventory import values
from ..._planner.engine import Engine, Launch, Parser
from ..._planner.layout import Layout, Split
from ..._planner.model import Model
from . import daemons, launch, motor, options, rules, running
from .launch import DRIVER_PATHS
from .usual_sizes import usual_sizes

_LIBRARY_HOMES = ("usr/local/Ascend/atb-models", "usr/local/lib/python*/site-packages")
_IMAGE_SEARCHES: dict[str, ImageSearch] = {
    "models": {"globs": [f"{home}/atb_llm/models/*" for home in _LIBRARY_HOMES], "pattern": None}
}


class MindIE(Engine):
    name = "mindie"
    oldest = (1, 0, 0)
    newest = (3, 0, 0)
    sizes = dict.fromkeys(options.SIZE_FLAGS.values(), values.integer(1, 65536))
    default_sizes = MappingProxyType({"sp": 1, "moe_ep": 1})
    own_keys = dict.fromkeys(["mindie_config"], values.mapping)
    optional_keys = ("loras", "tls")
    pairing_roles = ("controller", "router")
    flag_keys = options.FLAG_KEYS
    driver_paths = DRIVER_PATHS
    dialect = options.DIALECT
    parser = Parser(
        ("mindie_llm_server", "mindieservice_daemon"), Path(__file__).with_name("dry_run.py"), certain_from=(3, 0, 0)
    )
    process_search = running.SEARCH
    script_variables = running.SCRIPT_VARIABLES
    image_searches = _IMAGE_SEARCHES
    read_process = running.read
    queue_metrics = QueueMetrics(
        waiting="num_requests_(?:waiting|swapped)", running="num_requests_running", scheduler_label=None
    )
    name_options = staticmethod(options.name_options)
    read_options = staticmethod(options.read_options)
    usual_sizes = staticmethod(usual_sizes)
    check_sizes = staticmethod(rules.check_sizes)
    check_split = staticmethod(rules.check_split)

    def fewest_devices(self, given: Mapping[str, int]) -> int:
        attention = super().fewest_devices(given) * given.get("sp", 1)
        return math.lcm(attention, given.get("moe_tp", 1) * given.get("moe_ep", 1))

    def launch(self, layout: Layout, findings: Findings) -> list[Launch]:
        if layout.split and layout.role == "controller":
            return [motor.controller(layout, layout.split, findings)]
        if layout.split and layout.role == "router":
            return [motor.coordinator(layout, layout.split, findings)]
        return launch.members(layout, findings)

    def pairing(self, split: Split) -> object:
        sides = (split.prefill[0], split.decode[0])
        return [[dict(side.sizes), side.nodes, daemons.is_distributed(side)] for side in sides]

    def suits(self, tp: int, layout: Layout) -> bool:
        return not (layout.model.heads or tp) % tp

    def names_in_images(self, model: Model) -> Sequence[str]:
        """Returns the directory names for the model's family, which also cover later generations and MoE variants."""
        kind = str(model.config.get("model_type", "")).lower()
        return [kind, kind.removesuffix("_moe"), kind.replace("_v3", "v2")] if kind else []


ENGINE = MindIE()
