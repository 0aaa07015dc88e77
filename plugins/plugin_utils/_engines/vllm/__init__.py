"""vllm-ascend, on one host, across hosts, and with prefill and decode apart."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ....module_utils._facts import ImageSearch
from ....module_utils._findings import Findings
from ..._inventory.command_line import CommandLine, Options
from ..._inventory.values import RawMapping, Version
from ..._planner.engine import Engine, Launch
from ..._planner.layout import Layout, Split
from ..._planner.model import Model
from . import connectors, flags, launch, model_rules, options, rules, signatures, split_rules, transfer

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
    newest = flags.TABLE.versions[-1]
    sizes = flags.SIZES
    optional_keys = ("loras",)
    flag_keys = flags.FLAG_KEYS
    secret_flags = flags.SECRET_FLAGS
    repeatable_flags = flags.REPEATABLE_FLAGS
    driver_paths = launch.DRIVER_PATHS
    dialect = flags.DIALECT
    signatures = signatures.SIGNATURES
    image_searches = _IMAGE_SEARCHES

    def name_options(self, line: CommandLine, findings: Findings) -> Iterable[tuple[str, Any]]:
        return options.name_options(line, findings)

    def read_options(self, given: Options, version: Version, findings: Findings) -> Options:
        return options.read_options(given, version, findings)

    def fewest_devices(self, given: Mapping[str, int]) -> int:
        return super().fewest_devices(given) * given.get("dcp", 1)

    def check_sizes(self, sizes: dict[str, int], nodes: int, per_node: int, findings: Findings) -> None:
        rules.check_sizes(sizes, nodes, per_node, findings)

    def launch(self, layout: Layout, findings: Findings) -> list[Launch]:
        return launch.members(layout, findings)

    def check_split(self, split: Split, findings: Findings) -> None:
        split_rules.check(split, findings)

    def pairing(self, split: Split) -> object:
        first = split.prefill[0]
        connector = connectors.of(first.service.on(first.leader.name))
        # In LLMDataDist's table, decode's ids follow those of all of prefill.
        ids_before_decode = len(split.prefill) * first.world if connector is connectors.DATADIST else None
        return [connector.name, transfer.sizes(split), ids_before_decode]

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
