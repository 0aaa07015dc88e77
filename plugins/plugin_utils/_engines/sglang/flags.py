"""The flags of SGLang's server: which versions have them, and what they mean to the plan."""

from __future__ import annotations

from pathlib import Path

from ..._inventory.engine import Dialect
from ..flag_table import FlagTable
from ..reading import unabbreviated

MODULE = "sglang.launch_server"
_REPLACEMENTS = {
    "disable-cuda-graph": "use --disable-decode-cuda-graph --disable-prefill-cuda-graph",
    "cuda-graph-bs": "use --cuda-graph-bs-decode",
    "cuda-graph-max-bs": "use --cuda-graph-max-bs-decode",
}
TABLE = FlagTable("SGLang", Path(__file__).with_name("flags.json"), _REPLACEMENTS)
FLAG_KEYS = {
    "model-path": "model",
    "served-model-name": "served_name",
    "host": "listen",
    "port": "port",
    "nnodes": "nodes",
    "pp-size": "parallel.pp",
}
SECRET_FLAGS = {"api-key": "SGLANG_API_KEY", "admin-api-key": "SGLANG_ADMIN_API_KEY"}
BOOTSTRAP_PORT = "disaggregation-bootstrap-port"
DIALECT = Dialect(
    TABLE.title,
    TABLE.names,
    {
        "model": "--model-path",
        "tp": "--tp-size",
        "dp": "--dp-size",
        "attention dp": "--enable-dp-attention",
        "pp": "--pp-size",
        "cp": "--attn-cp-size",
        "ep": "--ep-size (parallel.ep: true)",
        "context": "--context-length",
        "requests": "--max-running-requests",
        "block": "--page-size",
        "memory": "--mem-fraction-static",
        "prefill tokens": "--chunked-prefill-size",
        "chunked prefill": "--chunked-prefill-size",
        "no prefix cache": "--disable-radix-cache to switch the prefix cache off; it is on by default",
        "speculation": "--speculative-algorithm",
        "eager": "--disable-cuda-graph before 1.0, then --disable-decode-cuda-graph --disable-prefill-cuda-graph",
        "seed": "--random-seed",
        "scheduling": "--schedule-policy",
        "leader": "--dist-init-addr",
        "log level": "--log-level",
        "request log": "--log-requests",
        "model overrides": "--json-model-override-args",
    },
)

# Other spellings of the flags that the plan sets or judges.
_ALIASES = {
    "model": "model-path",
    **dict.fromkeys(("tp", "tensor-parallel-size"), "tp-size"),
    **dict.fromkeys(("dp", "data-parallel-size"), "dp-size"),
    **dict.fromkeys(("pp", "pipeline-parallel-size"), "pp-size"),
    **dict.fromkeys(("ep", "expert-parallel-size"), "ep-size"),
    "attention-data-parallel-size": "attn-dp-size",
    "attention-context-parallel-size": "attn-cp-size",
    "nccl-init-addr": "dist-init-addr",
}


def long_name(name: str) -> str:
    if name not in TABLE.names and name not in _ALIASES:
        name = unabbreviated(name, TABLE.names)
    return _ALIASES.get(name, name)
