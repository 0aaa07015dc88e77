"""Which models and settings each release of vllm-ascend runs on each chip."""

from __future__ import annotations

import re

from ....module_utils._findings import WARNING
from ..rule_table import Check, Rule
from . import tasks
from .model_rules import is_hybrid
from .settings import VllmSettings

# The model types that the vendor's matrices and guides have named for 310P, and their near relatives.
_TYPES_ON_310P = r"(?i).*(qwen|paddleocr|ernie|bert|siglip|pangu|llama).*"
_A_RELEASE_FOR_310P = "use 0.23 or later"
_WITHOUT_FEATURE = "do without it, or use A2 or A3"


def _named_scheme(s: VllmSettings) -> str:
    """Returns the quantisation in the model's path, such as W8A8SC. It is only a guess."""
    match = re.search(r"W\d+A\d+(SC?)?", s.service.model.upper())
    return match[0] if match else ""


def _tp_in_name(s: VllmSettings) -> int | None:
    match = re.search(r"(?i)[-_]tp(\d{1,2})$", s.service.model)
    return int(match[1]) if match else None


def _is_pangu(s: VllmSettings) -> bool:
    """The plugin had code of its own for Pangu Pro MoE on 310P, and its guide runs that model with ep."""
    return s.is_type("(?i)pangu.*") or s.is_named("pangu")


def _uses_npugraph_ex(s: VllmSettings) -> bool:
    is_asked = s.get("ascend_compilation_config.enable_npugraph_ex")
    return s.uses_graphs and (is_asked is None or bool(is_asked))


_ON_310P: tuple[Check[VllmSettings], ...] = (
    # Releases
    Rule(
        releases="up to 0.9.1",
        when=lambda s: s.within("up to 0.9.0") or s.build not in ("", "0.9.1rc1"),
        message="this release of vllm-ascend does not support 310P",
        fix=_A_RELEASE_FOR_310P,
        source="the release notes of 0.9.1rc1 and 0.9.1rc2",
        code="model.chip",
        level=WARNING,
    ),
    Rule(
        releases="0.10.1 to 0.13",
        when=lambda s: True,
        message="the images of vllm-ascend 0.10.1 to 0.13 have known faults on 310P, and many models do not start",
        fix=f"{_A_RELEASE_FOR_310P}; of the older releases, the vendor names 0.10.0rc1 for this chip",
        source="the FAQ of 0.11.0, and the release notes of 0.14.0rc1",
        code="model.chip",
        level=WARNING,
    ),
    # Models
    Rule(
        releases="all",
        when=lambda s: s.model.has_mla,
        message="vllm-ascend has no MLA on 310P",
        fix=_WITHOUT_FEATURE,
        source="vllm_ascend/_310p/model_runner_310p.py",
        code="vllm.310p",
    ),
    Rule(
        releases="all",
        when=lambda s: s.model.has_sparse_attention,
        message="vllm-ascend has no sparse attention on 310P",
        fix=_WITHOUT_FEATURE,
        source="vllm_ascend/_310p/model_runner_310p.py",
        code="vllm.310p",
    ),
    Rule(
        releases="up to 0.11",
        when=lambda s: s.model.experts and not _is_pangu(s),
        message="this release of vllm-ascend may lack the MoE kernels for 310P",
        fix=_A_RELEASE_FOR_310P,
        source="the release notes of 0.15.0rc1",
        code="model.chip",
    ),
    Rule(
        releases="0.12 to 0.17",
        when=lambda s: s.model.experts,
        message="this release of vllm-ascend may lack the MoE kernels for 310P",
        fix=_A_RELEASE_FOR_310P,
        source="the release notes of 0.15.0rc1 and 0.18.0",
        code="model.chip",
        level=WARNING,
    ),
    Rule(
        releases="up to 0.22",
        when=lambda s: is_hybrid(s.model) or s.is_named(r"qwen3[._][56]|qwen3.next"),
        message=(
            "on 310P, the vendor supports linear attention, as in Qwen3.5 and Qwen3.6, "
            "only from 0.23; its kernels came with 0.19.1"
        ),
        fix=_A_RELEASE_FOR_310P,
        source="the release notes of 0.19.1rc1 and 0.23.0rc1",
        code="model.chip",
        level=WARNING,
    ),
    Rule(
        releases="up to 0.22",
        when=lambda s: s.is_type("qwen3_asr"),
        message="on 310P, the vendor supports Qwen3-ASR only from 0.23",
        fix=_A_RELEASE_FOR_310P,
        source="the release notes of 0.23.0rc1",
        code="model.chip",
        level=WARNING,
    ),
    Rule(
        releases="all",
        when=lambda s: (
            s.model_type and not s.is_type(_TYPES_ON_310P) and not (s.model.has_mla or s.model.has_sparse_attention)
        ),
        message=lambda s: (
            f"the vendor lists no model of the type {s.model_type} for 310P, which lacks Triton and many operators"
        ),
        fix="if it fails, use a Qwen model, or A2 or A3",
        source="user_guide/support_matrix/supported_models.md",
        code="model.chip",
        level=WARNING,
    ),
    Rule(
        releases="all",
        when=lambda s: s.model.experts and _named_scheme(s) not in ("", "W8A8", "W16A16"),
        message=lambda s: f"on 310P, experts must be unquantised or W8A8, and the model's name says {_named_scheme(s)}",
        fix="use such an export, or A2 or A3",
        source="vllm_ascend/_310p/fused_moe",
        code="model.chip",
        level=WARNING,
    ),
    Rule(
        releases="all",
        when=lambda s: (
            _named_scheme(s) == "W8A8SC"
            and not s.model.experts
            and not s.model.weights
            and "load-format" not in s.options
        ),
        message="the model's name says W8A8SC, and such weights are sharded beforehand for one tp",
        fix="set --load-format sharded_state",
        source="tutorials/models/Qwen3-Dense.md",
        code="model.quantization",
        level=WARNING,
    ),
    Rule(
        releases="all",
        when=lambda s: _tp_in_name(s) not in (None, s.tp) and _named_scheme(s) == "W8A8SC" and not s.model.weights,
        message=lambda s: f"by their name the weights were sharded beforehand for tp {_tp_in_name(s)}, not {s.tp}",
        fix=lambda s: f"use tp {_tp_in_name(s)}, or the directory that was made for tp {s.tp}",
        source="tutorials/models/Qwen3-Dense.md",
        code="model.quantization",
        level=WARNING,
    ),
    Rule(
        releases="up to 0.13",
        when=lambda s: s.service.task in tasks.POOLING,
        message=lambda s: f"the vendor does not support the task {s.service.task} on 310P in this release",
        fix=_A_RELEASE_FOR_310P,
        source="vllm-ascend's report 1991",
        code="model.chip",
        level=WARNING,
    ),
    # Settings
    Rule(
        releases="all",
        when=lambda s: s.ep and not (_is_pangu(s) and s.within("up to 0.13")),
        message="vllm-ascend has no expert parallelism on 310P",
        fix=_WITHOUT_FEATURE,
        source="vllm_ascend/_310p/fused_moe",
        code="vllm.310p",
    ),
    Rule(
        releases="all",
        when=lambda s: "kv-transfer-config" in s.options,
        message="vllm-ascend has no KV transfer on 310P",
        fix=_WITHOUT_FEATURE,
        source="vllm_ascend/_310p/model_runner_310p.py",
        code="vllm.310p",
    ),
    Rule(
        releases="all",
        when=lambda s: s.options.get("dtype") == "bfloat16",
        message="vllm-ascend has no bfloat16 on 310P",
        fix="use --dtype float16",
        source="user_guide/support_matrix/supported_models.md",
        code="vllm.310p",
    ),
    Rule(
        releases="0.14 to 0.19",
        when=lambda s: s.service.task in tasks.POOLING,
        message=lambda s: f"this release of vllm-ascend has no task {s.service.task} on 310P",
        fix=_A_RELEASE_FOR_310P,
        source="vllm_ascend/_310p/attention/attention_mask.py",
        code="vllm.310p",
    ),
    Rule(
        releases="all",
        when=lambda s: "max-model-len" not in s.options,
        message="on 310P the attention mask for the model's full context can exhaust memory",
        fix="set --max-model-len",
        source="tutorials/hardwares/310p.md",
        code="vllm.310p_length",
        level=WARNING,
    ),
    Rule(
        releases="up to 0.14",
        when=lambda s: s.uses_graphs,
        message="on 310P this release of vllm-ascend has only eager mode",
        fix="add --enforce-eager",
        source="the 310P guide of 0.13.0, and the release notes of 0.14.0rc1",
        code="model.chip",
        level=WARNING,
    ),
    Rule(
        releases="0.16 to 0.22",
        when=_uses_npugraph_ex,
        message="310P has no npugraph_ex, with which this release compiles graphs",
        fix="set additional-config's ascend_compilation_config.enable_npugraph_ex to false",
        source="the release notes of 0.23.0",
        code="model.chip",
        level=WARNING,
    ),
    Rule(
        releases="up to 0.20",
        when=lambda s: s.method == "mtp",
        message="MTP came to 310P with 0.21",
        fix=f"remove --speculative-config, or {_A_RELEASE_FOR_310P}",
        source="the release notes of 0.21.0rc1",
        code="model.chip",
        level=WARNING,
    ),
    Rule(
        releases="up to 0.29",
        when=lambda s: s.options.get("enable-lora"),
        message="the vendor does not support LoRA on 310P",
        fix="merge the adapters into the weights, or try 0.30 or later",
        source="user_guide/support_matrix/supported_models.md",
        code="model.chip",
        level=WARNING,
    ),
    Rule(
        releases="all",
        when=lambda s: s.pp > 1 and not s.uses_v2,
        message="the vendor does not support pp on 310P",
        fix="use tp in its place",
        source="user_guide/support_matrix/supported_models.md",
        code="model.chip",
        level=WARNING,
    ),
    Rule(
        releases="from 0.27",
        when=lambda s: s.uses_v2 and s.pp * s.dp * s.cp * s.dcp > 1,
        message="on 310P, model runner V2 has no pp, dp, cp or dcp",
        fix="use tp and replicas in their place",
        source="vllm_ascend/_310p/worker/v2/model_runner.py",
        code="vllm.310p",
    ),
    Rule(
        releases="from 0.27",
        when=lambda s: s.uses_v2 and s.options.get("enable-sleep-mode"),
        message="on 310P, model runner V2 has no sleep mode",
        fix="remove --enable-sleep-mode",
        source="vllm_ascend/_310p/worker/v2/model_runner.py",
        code="vllm.310p",
    ),
    Rule(
        releases="from 0.27",
        when=lambda s: s.uses_v2 and s.method and (s.method != "mtp" or s.within("0.27")),
        message=lambda s: f"on 310P, model runner V2 has no speculative decoding by {s.method}",
        fix="remove --speculative-config; from 0.28, mtp works",
        source="vllm_ascend/_310p/worker/v2/model_runner.py",
        code="vllm.310p",
    ),
)
_ON_950: tuple[Check[VllmSettings], ...] = (
    Rule(
        releases="0.23",
        when=lambda s: s.cp * s.dcp > 1 and s.model.has_sparse_attention,
        message="on Ascend 950 this release has no cp or dcp with sparse attention",
        fix="remove them",
        source="the release notes of 0.23.0",
        code="vllm.feature",
    ),
    Rule(
        releases="0.25 to 0.26",
        when=lambda s: s.dcp > 1 and s.cp == 1 and s.model.has_sparse_attention,
        message="on Ascend 950 this release has no dcp with sparse attention",
        fix="remove it",
        source="vllm_ascend/platform.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.26",
        when=lambda s: s.uses_hierarchical_mc2,
        message="on Ascend 950 this release has no hierarchical MC2 communication",
        fix="remove mc2_comm_alg",
        source="vllm_ascend/ascend_config.py",
        code="vllm.feature",
    ),
    Rule(
        releases="up to 0.22",
        when=lambda s: s.is_type("glm_moe_dsa|qwen3_5_moe|deepseek_v3|qwen3_vl"),
        message=lambda s: f"on Ascend 950, the vendor supports {s.model_type} only from 0.23",
        fix="use 0.23 or later",
        source="the models' guides of 0.23.0",
        code="model.chip",
        level=WARNING,
    ),
)
_ON_A2: tuple[Check[VllmSettings], ...] = (
    Rule(
        releases="from 0.26",
        when=lambda s: s.get("mc2_comm_alg") == "fullmesh_v2",
        message="the mc2_comm_alg fullmesh_v2 is for A3",
        fix="remove it",
        source="vllm_ascend/ascend_config.py",
        code="vllm.feature",
    ),
)
BY_HARDWARE = {"310p": _ON_310P, "950": _ON_950, "a2": _ON_A2}
