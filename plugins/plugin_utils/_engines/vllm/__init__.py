"""The vllm-ascend engine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

from ....module_utils._facts import ImageSearch
from ....module_utils._messages import QueueMetrics
from ..._inventory.command_line import Options
from ..._inventory.values import RawMapping, Version
from ..._planner.engine import Engine, Parser
from ..._planner.layout import Layout, Split
from ..._planner.model import Model
from . import connectors, images, launch, model_rules, options, rules, running, split_rules

_PACKAGE_HOMES = (
    "vllm-workspace/vllm*",
    "usr/local/python*/lib/python*/site-packages",
    "usr/local/lib/python*/*-packages",
)
_IMAGE_SEARCHES: dict[str, ImageSearch] = {
    "chip": {
        "globs": [f"{home}/vllm_ascend/_build_info.py" for home in _PACKAGE_HOMES],
        "pattern": r"__(?:device_type|soc_version)__ = .(\w+)",
    },
    "models": {
        "globs": [
            f"{home}/{registry}"
            for home in _PACKAGE_HOMES
            for registry in ("vllm/model_executor/models/registry.py", "vllm_ascend/models/__init__.py")
        ],
        "pattern": r'"([A-Z]\w+)"',
    },
}


class Vllm(Engine):
    name = "vllm"
    other_names = ("vllm-ascend",)
    oldest = (0, 7, 0)
    newest = options.TABLE.versions[-1]
    sizes = options.SIZES
    default_sizes = MappingProxyType({"dcp": 1, "ep": False})
    optional_keys = ("loras", "kv_pool")
    hardware = MappingProxyType({**Engine.hardware, "950": (0, 21, 0)})
    flag_keys = options.FLAG_KEYS
    # One server for each dp rank still starts its workers with mp.
    flags_beside_keys = (("distributed-executor-backend", "mp", "external"),)
    secret_flags = options.SECRET_FLAGS
    repeatable_flags = options.REPEATABLE_FLAGS
    driver_paths = launch.ALL_DRIVER_PATHS
    dialect = options.DIALECT
    caches = MappingProxyType({"VLLM_CACHE_ROOT": "vllm", "TRITON_CACHE_DIR": "triton"})
    parser = Parser(("vllm", "python3"), Path(__file__).with_name("dry_run.py"))
    process_search = running.SEARCH
    image_searches = _IMAGE_SEARCHES
    read_process = running.read
    queue_metrics = QueueMetrics(
        waiting="vllm:num_requests_waiting", running="vllm:num_requests_running", scheduler_label="engine"
    )
    name_options = staticmethod(options.name_options)
    read_options = staticmethod(options.READER.read)
    check_sizes = staticmethod(rules.check_sizes)
    launch = staticmethod(launch.members)
    check_split = staticmethod(split_rules.check)

    def hardware_in(self, image: str) -> str | None:
        return super().hardware_in(image) or images.hardware_of_plain_tag(image, self.version_in(image))

    def version_in(self, image: str) -> Version:
        return images.version_in_motor(image, super().version_in(image), self.newest)

    def fewest_devices(self, given: Mapping[str, int]) -> int:
        return super().fewest_devices(given) * given.get("dcp", 1)

    def pairing(self, split: Split) -> object:
        first = split.prefill[0]
        connector = connectors.of(first.leader_service)
        # In LLMDataDist's table, decode's ids follow those of all of prefill.
        ids_before_decode = len(split.prefill) * first.world if connector is connectors.DATADIST else None
        return [connector.name, connectors.side_sizes(split), ids_before_decode]

    def names_in_images(self, model: Model) -> Sequence[str]:
        architectures = model.config.get("architectures")
        return list(map(str, architectures)) if isinstance(architectures, list) else []

    def suits(self, tp: int, layout: Layout) -> bool:
        return model_rules.suits(tp, layout.model, layout.service)

    def implied_keys(self, options: Options) -> RawMapping:
        if options.get("convert") == "classify" or "ForSequenceClassification" in str(options.get("hf-overrides")):
            return {"task": "rerank"}
        return {"task": "embed"} if options.get("runner") == "pooling" or options.get("convert") == "embed" else {}


ENGINE = Vllm()
