"""What a member's options, variables and additional-config come to in one release of vllm-ascend."""

from __future__ import annotations

from typing import Any

from ..._inventory.engine import Assumed
from ..._inventory.service import Service
from ..._inventory.values import Version
from ..._planner.layout import Layout
from ..reading import build_of
from ..rule_table import JudgedMember
from .model_rules import with_overrides
from .options import as_mapping, drafts, is_on, speculation, tokens, uses_graphs

V2_VARIABLE = "VLLM_USE_V2_MODEL_RUNNER"
# Model runner V2 is the default from the first of these releases, and the only runner from the second.
_V2_BY_DEFAULT, _V2_ALONE = (0, 32, 0), (0, 34, 0)
# Sections of additional-config whose keys used to stand at its top, and the releases that have each.
_SECTIONS = {"scheduler_config": "from 0.25", "finegrained_tp_config": "from 0.12"}
# The variable that does the same as a key, and the releases that read it.
_VARIABLES = {
    "enable_flashcomm1": ("VLLM_ASCEND_ENABLE_FLASHCOMM1", "up to 0.30"),
    "enable_flashcomm2_parallel_size": ("VLLM_ASCEND_FLASHCOMM2_PARALLEL_SIZE", "up to 0.24"),
    "enable_balance_scheduling": ("VLLM_ASCEND_BALANCE_SCHEDULING", "up to 0.26"),
    "enable_fused_mc2": ("VLLM_ASCEND_ENABLE_FUSED_MC2", "up to 0.26"),
}
_WITHOUT_KEYS_FOR_VARIABLES = "up to 0.19"


class VllmSettings(JudgedMember):
    def __init__(self, layout: Layout, service: Service, version: Version | None = None) -> None:
        super().__init__(layout, service, version)
        self.model = with_overrides(layout.model, service)
        self.dcp = layout.sizes["dcp"]
        self.additional = as_mapping(self.options, "additional-config")
        self.speculation = speculation(self.options)
        self.drafts = drafts(self.options)
        self.compilation = as_mapping(self.options, "compilation-config")
        self.transfer = as_mapping(self.options, "kv-transfer-config")
        self.role = self.transfer.get("kv_role")
        self.build = build_of(service)

    def get(self, path: str) -> Any:
        """Returns a value of additional-config by its dotted path, or else that of the variable that does the same."""
        key, __, inner = path.partition(".")
        sections = (section for section, releases in _SECTIONS.items() if self.within(releases))
        places = [*(as_mapping(self.additional, section) for section in sections), self.additional]
        holder = next((place for place in places if key in place), None)
        if key in _VARIABLES and (holder is None or self.within(_WITHOUT_KEYS_FOR_VARIABLES)):
            variable, releases = _VARIABLES[key]
            return self.service.env.get(variable) if self.within(releases) else None
        return as_mapping(holder or {}, key).get(inner) if inner else (holder or {}).get(key)

    def is_on(self, path: str) -> bool:
        return is_on(str(self.get(path)))

    def count(self, path: str) -> int:
        value = self.get(path)
        return int(value is True) or tokens(value) or 0

    def variable_is_on(self, name: str) -> bool:
        return is_on(self.service.env.get(name, ""))

    def variable_may_be_on(self, name: str) -> bool:
        """Any mention in `setup` counts, since the script's effect is not known."""
        return self.variable_is_on(name) or name in self.service.setup

    @property
    def _runner_version(self) -> Version:
        """A stated release decides the runner, also while the rules of its neighbours in the tables are tried."""
        return self.version if isinstance(self.service.version, Assumed) else self.service.version

    @property
    def uses_v2(self) -> bool:
        """Whether it certainly uses model runner V2. As a default, V2 falls back where it lacks a feature."""
        return self._runner_version >= _V2_ALONE or self.variable_is_on(V2_VARIABLE)

    @property
    def uses_v1(self) -> bool:
        is_chosen = self._runner_version < _V2_BY_DEFAULT or V2_VARIABLE in self.service.env
        return is_chosen and not self.uses_v2 and not self.variable_may_be_on(V2_VARIABLE)

    @property
    def method(self) -> str:
        """The method of speculation, if it is stated. vLLM reads each model's own name for MTP as mtp."""
        method = str(self.speculation.get("method") or "")
        return "mtp" if method.endswith("mtp") else method

    @property
    def has_draft_model(self) -> bool:
        return bool(self.speculation.get("model"))

    @property
    def graph_mode(self) -> str:
        if not uses_graphs(self.options):
            return "NONE"
        level = str(self.options.get("O", self.options.get("optimization-level")))
        default = "PIECEWISE" if level == "1" or "O1" in self.options else "FULL_AND_PIECEWISE"
        mode = str(self.compilation.get("cudagraph_mode") or default).upper()
        return "PIECEWISE" if mode == "FULL_AND_PIECEWISE" and self.within("up to 0.20") else mode

    @property
    def uses_graphs(self) -> bool:
        return self.graph_mode != "NONE"

    @property
    def capture_sizes(self) -> list[int]:
        given = self.options.get("cudagraph-capture-sizes") or self.compilation.get("cudagraph_capture_sizes")
        return [size for size in map(tokens, given if isinstance(given, list) else [given]) if size]

    @property
    def uses_flashcomm1(self) -> bool:
        """Whether FlashComm1 is in effect. Some features switch it on, and from 0.27 it is off where it cannot work."""
        splits_experts = self.ep and self.tp > 1
        if self.within("from 0.27"):
            is_asked = self.is_on("enable_flashcomm1") or self.is_on("enable_dsa_cp")
            return is_asked and splits_experts and (self.dp > 1 or self.within("0.27") or self.within("0.29"))
        by_old_name = self.within("up to 0.18") and self.variable_is_on("VLLM_ASCEND_ENABLE_FLASHCOMM")
        implied = self.within("0.13 to 0.25") and self.is_on("enable_shared_expert_dp") and splits_experts
        return self.is_on("enable_flashcomm1") or by_old_name or implied

    @property
    def uses_hierarchical_mc2(self) -> bool:
        """Whether the operators that move tokens between experts go by RoCE between servers."""
        return self.is_on("enable_mc2_hierarchy_comm") or self.get("mc2_comm_alg") == "hierarchy"

    @property
    def has_grouped_attention(self) -> bool:
        """Whether the model is known to have plain or grouped-query attention."""
        return bool(self.model.heads) and not self.model.has_mla and not self.model.has_sparse_attention

    @property
    def is_a_side(self) -> bool:
        return self.role in ("kv_producer", "kv_consumer")

    @property
    def decodes(self) -> bool:
        """Whether vLLM counts the member as a receiver of KV caches."""
        return self.role in ("kv_consumer", "kv_both")
