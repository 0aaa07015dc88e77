"""SGLang is not an engine here, but its flags turn up in pasted command lines."""

from __future__ import annotations

from .dialect import Dialect

_MEANINGS = {
    "model": "--model-path",
    "tp": "--tp-size",
    "dp": "--dp-size",
    "attention dp": "--enable-dp-attention",
    "pp": "--pp-size",
    "ep": "--ep-size",
    "context": "--context-length",
    "requests": "--max-running-requests",
    "block": "--page-size",
    "memory": "--mem-fraction-static",
    "prefill tokens": "--chunked-prefill-size",
    "no prefix cache": "--disable-radix-cache",
    "eager": "--disable-cuda-graph",
    "seed": "--random-seed",
    "scheduling": "--schedule-policy",
    "leader": "--dist-init-addr",
    "request log": "--log-requests",
}
_OTHERS = """
attn-dp-size base-gpu-id cuda-graph-bs cuda-graph-max-bs deepep-mode disaggregation-mode enable-cache-report
enable-deterministic-inference enable-p2p-check enable-priority-scheduling enable-torch-compile gpu-id-step
hf-chat-template-name moe-a2a-backend schedule-conservativeness skip-server-warmup sleep-on-idle speculative-algorithm
tokenizer-backend watchdog-timeout"""

DIALECT = Dialect("SGLang", {*(flag[2:] for flag in _MEANINGS.values()), *_OTHERS.split()}, _MEANINGS)
