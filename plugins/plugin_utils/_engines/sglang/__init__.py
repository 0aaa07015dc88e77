"""The SGLang engine. Its images are not searched for a model, since an unknown model may run through Transformers."""

from __future__ import annotations

from pathlib import Path
from types import MappingProxyType

from ....module_utils._findings import Findings
from ....module_utils._messages import QueueMetrics
from ..._inventory.command_line import Options, as_switch
from ..._inventory.values import RawMapping
from ..._planner import vendor_sizes
from ..._planner.engine import Engine, Launch, Parser
from ..._planner.layout import Layout
from ..._planner.model import Model
from . import options, running, server, sides, sizes


class Sglang(Engine):
    name = "sglang"
    oldest = (0, 4, 0)
    newest = options.TABLE.versions[-1]
    sizes = options.SIZES
    flag_keys = options.FLAG_KEYS
    secret_flags = options.SECRET_FLAGS
    driver_paths = server.DRIVER_PATHS
    dialect = options.DIALECT
    caches = MappingProxyType({"SGLANG_CACHE_DIR": "sglang", "TRITON_CACHE_DIR": "triton"})
    parser = Parser(("python3",), Path(__file__).with_name("dry_run.py"))
    process_search = running.SEARCH
    read_process = running.read
    # Decode's prealloc queue waits for room in its cache. Prefill's bootstrap queue only mirrors that, and is left out.
    queue_metrics = QueueMetrics(
        waiting="sglang[:_]num_(?:decode_prealloc_)?queue_reqs",
        running="sglang[:_]num_running_reqs",
        scheduler_label="dp_rank",
    )
    name_options = staticmethod(options.name_options)
    read_options = staticmethod(options.READER.read)
    check_split = staticmethod(sides.check)
    pairing = staticmethod(sides.agreement)

    def implied_keys(self, options: Options) -> RawMapping:
        task = {"task": "embed"} if as_switch(options.get("is-embedding")) else {}
        return {**task, **{f"parallel.{key}": size for key, size in sizes.meant_by(options).items()}}

    def usual_sizes(self, model: Model, hardware: str, nodes: int, per_node: int) -> list[dict[str, int]]:
        """The guides leave expert parallelism to --moe-a2a-backend, and use no pp."""
        if vendor_sizes.spreads_experts(model, hardware, nodes * per_node):
            return vendor_sizes.with_dp(model, nodes, per_node)
        return vendor_sizes.with_tp(nodes, per_node, prefers_pp=False)

    def needs_privilege(self, layout: Layout) -> str | None:
        return "SGLang documents no other way to run on Ascend"

    def launch(self, layout: Layout, findings: Findings) -> list[Launch]:
        if layout.split and layout.role == "router":
            return [sides.router(layout, layout.split, findings)]
        return [server.member(layout, node, findings) for node in range(layout.nodes)]


ENGINE = Sglang()
