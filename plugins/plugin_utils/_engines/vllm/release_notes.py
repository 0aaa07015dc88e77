"""What the vendor's release notes say of a release: that it was withdrawn, what it removed, and its known faults.

The notes cover releases whose source was never published as a package, so these rows judge the stated release itself.
"""

from __future__ import annotations

from ....module_utils._findings import WARNING
from ..rule_table import Check, Rule
from . import pool
from .connectors import EXTRA
from .options import as_mapping
from .settings import V2_VARIABLE, VllmSettings

# vLLM had these architectures earlier than vllm-ascend could run them. By model_type, the first release that does.
_FIRST_SUPPORTED = {
    "qwen3_omni_moe": "0.12",
    "minimax_m2": "0.13",
    "gpt_oss": "0.15",
    "glm_moe_dsa": "0.17",
    "gemma4": "0.23",
}
# Some newer models have grouped attention with kernels of their own, which keep dcp.
_WITH_PLAIN_ATTENTION = r"qwen[23](_vl)?(_moe)?|llama|glm4_moe|minimax_m2"
_OLD_POOL_KEYS = {"consumer_is_to_load": "enable_lookup", "consumer_is_to_put": "save_decode_cache"}


def _is_too_early(s: VllmSettings) -> bool:
    """A tag with other words may be that of an image which was built for this very model."""
    first = _FIRST_SUPPORTED.get(s.model_type)
    return bool(first and s.build and not s.within(f"from {first}"))


def _old_pool_keys(s: VllmSettings) -> list[str]:
    return [key for store in pool.stores(s.transfer) for key in as_mapping(store, EXTRA) if key in _OLD_POOL_KEYS]


def _has_other_tp_than_decode(s: VllmSettings) -> bool:
    split = s.layout.split
    return bool(split and s.tp != split.decode[0].sizes["tp"])


RULES: tuple[Check[VllmSettings], ...] = (
    # Builds that the vendor has replaced
    Rule(
        releases="0.30",
        when=lambda s: s.build == "0.30.0.post1",
        message="the vendor has withdrawn vllm-ascend 0.30.0.post1, and says that it must not be used",
        fix="use 0.30.0.post2",
        source="the release notes of 0.30.0.post1",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.30",
        when=lambda s: s.build == "0.30.0rc1",
        message="the image of vllm-ascend 0.30.0rc1 was not built as it should be",
        fix="use 0.30.0.post2",
        source="the release notes of 0.30.0rc2",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.9",
        when=lambda s: s.build == "0.9.0rc1",
        message="the vendor has replaced vllm-ascend 0.9.0rc1",
        fix="use 0.9.1 or later",
        source="the release notes of 0.9.0rc2",
        code="image.known_issue",
        level=WARNING,
    ),
    # Models
    Rule(
        releases="all",
        when=_is_too_early,
        message=lambda s: f"the vendor supports {s.model_type} only from vllm-ascend {_FIRST_SUPPORTED[s.model_type]}",
        fix="use a newer image",
        source="the release notes and the models' guides",
        code="model.architecture",
        level=WARNING,
    ),
    Rule(
        releases="up to 0.23",
        when=lambda s: s.is_type("llama4|[Kk]eye|florence2"),
        message=lambda s: f"the vendor lists {s.model_type} as not supported by vllm-ascend",
        fix="if it fails, use another model",
        source="user_guide/support_matrix/supported_models.md of 0.23.0",
        code="model.architecture",
        level=WARNING,
    ),
    Rule(
        releases="0.10.2 to 0.11",
        when=lambda s: s.build and s.is_type("qwen3_next") and "triton" not in s.service.setup,
        message="Qwen3-Next needs Triton Ascend, which the image of this release lacks",
        fix="use 0.23 or later",
        source="tutorials/multi_npu_qwen3_next.md of 0.11.0",
        code="model.architecture",
        level=WARNING,
    ),
    # What 0.34 removed
    Rule(
        releases="from 0.34",
        when=lambda s: s.service.env.get(V2_VARIABLE) == "0",
        message="model runner V1 was removed in 0.34",
        fix=f"remove env.{V2_VARIABLE}",
        source="the release notes of 0.34.0rc1",
        code="vllm.feature",
    ),
    Rule(
        releases="from 0.34",
        when=lambda s: s.dcp > 1 and s.has_grouped_attention and s.is_type(_WITH_PLAIN_ATTENTION),
        message="from 0.34, dcp does not work with plain grouped-query attention",
        fix="use dcp 1",
        source="the release notes of 0.34.0rc1",
        code="parallel.dcp",
    ),
    Rule(
        releases="0.34",
        when=lambda s: s.method in ("suffix", "custom_class"),
        message=lambda s: f"0.34 has no speculative decoding by {s.method}",
        fix="use another method; suffix is back in 0.35",
        source="the release notes of 0.34.0rc1",
        code="vllm.feature",
    ),
    Rule(
        releases="from 0.34",
        when=lambda s: (s.transfer.get("kv_connector"), s.role) == ("MooncakeConnectorV1", "kv_both"),
        message="MooncakeConnectorV1 refuses the role kv_both",
        fix="use the keys prefill and decode",
        source="the release notes of 0.34.0rc1",
        code="vllm.feature",
    ),
    Rule(
        releases="from 0.34",
        when=_old_pool_keys,
        message=lambda s: f"from 0.34, the pool's connector refuses {_old_pool_keys(s)[0]}",
        fix=lambda s: f"use {_OLD_POOL_KEYS[_old_pool_keys(s)[0]]}",
        source="the release notes of 0.34.0rc1",
        code="kv_pool.setting",
    ),
    # Known faults
    Rule(
        releases="0.9.0",
        when=lambda s: s.dp > 1 and s.layout.nodes > 1,
        message="in 0.9.0, dp does not work across hosts",
        fix="use 0.23 or later",
        source="the release notes of 0.9.0rc1",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.9.1",
        when=lambda s: s.pp > 1 and s.variable_is_on("VLLM_USE_V1"),
        message="in 0.9.1, the V1 engine has no pp",
        fix="use 0.23 or later",
        source="the release notes of 0.9.1",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.9.2",
        when=lambda s: s.pp > 1 and s.uses_graphs,
        message="in 0.9.2, pp does not work in graph mode or with Ray",
        fix="use 0.23 or later",
        source="the release notes of 0.9.2rc1",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.10.0",
        when=lambda s: s.dp > 1 and s.ep and s.uses_graphs and not s.is_on("torchair_graph_config.enabled"),
        message="in 0.10.0, ACL graphs do not work with dp and ep together",
        fix="add --enforce-eager, or use 0.23 or later",
        source="the release notes of 0.10.0rc1",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.10.2",
        when=lambda s: s.options.get("enable-lora"),
        message="in 0.10.2, LoRA does not work",
        fix="use 0.23 or later",
        source="the release notes of 0.10.2rc1",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.10.2",
        when=_has_other_tp_than_decode,
        message="in 0.10.2, the service hangs if prefill and decode differ in tp",
        fix="use one tp, or use 0.23 or later",
        source="the release notes of 0.10.2rc1",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.11",
        when=lambda s: s.build == "0.11.0rc2" and s.ep and s.service.executor == "ray",
        message="in 0.11.0rc2, ep does not work with Ray",
        fix="remove ep, or use 0.23 or later",
        source="the release notes of 0.11.0rc2",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.11",
        when=lambda s: s.is_type("qwen3_next") and (s.ep or s.method == "mtp"),
        message="in 0.11, Qwen3-Next works neither with ep nor with MTP",
        fix="remove that, or use 0.23 or later",
        source="the release notes of 0.11.0",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.11",
        when=lambda s: s.is_type("deepseek_v32") and not s.is_on("torchair_graph_config.enabled"),
        message="in 0.11, DeepSeek-V3.2 works only with Torchair graphs",
        fix="set additional-config's torchair_graph_config.enabled, or use 0.23 or later",
        source="the release notes of 0.11.0",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.12",
        when=lambda s: s.is_type("deepseek_v3|qwen3(_moe)?") and s.graph_mode == "FULL_DECODE_ONLY",
        message=lambda s: f"in 0.12, {s.model_type} does not work with the graph mode FULL_DECODE_ONLY",
        fix="remove cudagraph_mode, or use 0.23 or later",
        source="the release notes of 0.12.0rc1",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.12",
        when=lambda s: s.is_type("deepseek_v32|hunyuan_vl"),
        message=lambda s: f"in 0.12, {s.model_type} does not serve chat requests",
        fix="use 0.23 or later",
        source="the release notes of 0.12.0rc1",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.13",
        when=lambda s: s.is_type("deepseek_v3") and s.role == "kv_consumer" and s.tp == 1,
        message="in 0.13, DeepSeek-V3.1 does not work with tp 1 on decode",
        fix="raise decode's tp, or use 0.23 or later",
        source="the release notes of 0.13.0",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.13",
        when=lambda s: (
            s.build == "0.13.0"
            and s.is_type("qwen2_5_vl|gemma3|minimax.*")
            and s.options.get("quantization") == "ascend"
        ),
        message=lambda s: f"in 0.13.0, quantised weights of {s.model_type} may not load",
        fix="use 0.23 or later",
        source="the release notes of 0.13.0",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.16",
        when=lambda s: s.is_type("deepseek_v32") and s.cp * s.dcp > 1 and s.uses_flashcomm1,
        message="in 0.16, DeepSeek-V3.2 cannot combine cp or dcp with FlashComm1",
        fix="switch FlashComm1 off, or use 0.23 or later",
        source="the release notes of 0.16.0rc1",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.17",
        when=lambda s: s.build and s.is_type("glm_moe_dsa") and "transformers" not in s.service.setup,
        message="GLM-5 needs Transformers 5.2, which the image of 0.17 lacks",
        fix="use 0.23 or later",
        source="the release notes of 0.17.0rc1",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.17",
        when=lambda s: s.is_type("qwen3_next") and s.tp > 1,
        message="in 0.17, Qwen3-Next gives inexact answers with tp",
        fix="use 0.23 or later",
        source="the release notes of 0.17.0rc1",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.18",
        when=lambda s: s.count("enable_fused_mc2") and s.dp > 1 and s.role != "kv_consumer",
        message="in 0.18, fused MC2 with dp can spoil answers, except on decode",
        fix="remove VLLM_ASCEND_ENABLE_FUSED_MC2 here",
        source="the release notes of 0.18.0",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.18",
        when=lambda s: s.is_on("eplb_config.dynamic_eplb") and (s.is_type("minimax_m2") or s.is_named("w4a8")),
        message="in 0.18, EPLB works neither with MiniMax-M2 nor with W4A8 weights",
        fix="remove eplb_config",
        source="the release notes of 0.18.0",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.18",
        when=lambda s: s.is_a_side and s.is_type("qwen3_5(_moe)?|glm_moe_dsa|deepseek_v32"),
        message=lambda s: f"in 0.18, {s.model_type} can give wrong or empty answers with prefill and decode apart",
        fix="use 0.23 or later",
        source="the release notes of 0.18.0",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.19",
        when=lambda s: s.is_type("glm_moe_dsa") and s.layout.nodes == 1 and not s.is_a_side,
        message="in 0.19, GLM-5 on one host can fail or give wrong answers",
        fix="use 0.23 or later",
        source="the release notes of 0.19.1rc1",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.20 to 0.21",
        when=lambda s: s.is_type("qwen3_5_moe") and s.is_named(r"qwen3\.6") and s.method == "mtp",
        message="in 0.20 and 0.21, Qwen3.6-35B-A3B can stop under MTP",
        fix="remove --speculative-config, or use 0.23 or later",
        source="the release notes of 0.20.2rc1 and 0.21.0rc1",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.21",
        when=lambda s: s.build and s.is_type("glm_moe_dsa") and s.ep and "FULL" in s.graph_mode,
        message="in 0.21, GLM-5.1 can fail with ep and full graphs",
        fix="set cudagraph_mode to PIECEWISE, or use 0.23 or later",
        source="the release notes of 0.21.0rc1",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.21",
        when=lambda s: (
            s.is_type("deepseek_v4")
            and pool.stores(s.transfer)
            and s.options.get("disable-hybrid-kv-cache-manager") is not False
        ),
        message="in 0.21, DeepSeek-V4 with a KV cache pool runs out of memory at start",
        fix="add --no-disable-hybrid-kv-cache-manager",
        source="the release notes of 0.21.0rc1",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.22",
        when=lambda s: s.is_a_side and s.is_type("qwen3_5(_moe)?") and s.method == "mtp",
        message=lambda s: f"in 0.22, {s.model_type} with MTP can give wrong answers with prefill and decode apart",
        fix="use 0.23 or later",
        source="the release notes of 0.22.1rc1",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.32",
        when=lambda s: s.is_type("qwen2_audio"),
        message="in 0.32, Qwen2-Audio does not start",
        fix="use 0.30.0.post2",
        source="the release notes of 0.32.0rc1",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.30",
        when=lambda s: s.is_type("gemma4") and s.is_named("e4b"),
        message="in 0.30, Gemma-4-E4B fails in its attention",
        fix="use another release",
        source="the release notes of 0.30.0",
        code="image.known_issue",
        level=WARNING,
    ),
    Rule(
        releases="0.35",
        when=lambda s: s.hardware == "950" and s.is_named(r"qwen3\.6-27b.*w8a8.?c8|step.?3\.7.*w8a8"),
        message="in 0.35, these weights do not start on Ascend 950",
        fix="use another export, or 0.30.0.post2",
        source="the release notes of 0.35.0rc1",
        code="image.known_issue",
        level=WARNING,
    ),
)
