"""The flags of `vllm serve`: which versions have them, and what they mean to the plan."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from ..._inventory import values
from ..._inventory.engine import Dialect
from ..flag_table import FlagTable
from ..reading import unabbreviated

SIZE_FLAGS = {
    "tp": "tensor-parallel-size",
    "dp": "data-parallel-size",
    "pp": "pipeline-parallel-size",
    "cp": "prefill-context-parallel-size",
    "dcp": "decode-context-parallel-size",
    "ep": "enable-expert-parallel",
}
FLAG_KEYS = {
    **{flag: f"parallel.{size}" for size, flag in SIZE_FLAGS.items()},
    "model": "model",
    "port": "port",
    "host": "listen",
    "served-model-name": "served_name",
    "distributed-executor-backend": "executor",
    "nnodes": "nodes",
    "task": "task",
}
SECRET_FLAGS = {"api-key": "VLLM_API_KEY", "hf-token": "HF_TOKEN"}
# Names after the first in --served-model-name; no flag of vLLM is spelt like this.
MORE_NAMES = "served-model-name+"
REPEATABLE_FLAGS = ("middleware", MORE_NAMES)
PORT_FLAGS = ("data-parallel-rpc-port", "master-port")

_REPLACEMENTS = {
    "speculative-model": "use --speculative-config",
    "num-speculative-tokens": "use --speculative-config",
    "enable-reasoning": "use --reasoning-parser alone",
    "rope-scaling": "use --hf-overrides",
    "rope-theta": "use --hf-overrides",
    "cuda-graph-sizes": "use --cudagraph-capture-sizes",
    "guided-decoding-backend": "use --structured-outputs-config",
    "override-pooler-config": "use --pooler-config",
    "disable-mm-preprocessor-cache": "use --mm-processor-cache-gb 0",
    "disable-log-requests": "remove it: requests are logged only with --enable-log-requests",
}
TABLE = FlagTable("vLLM", Path(__file__).with_name("flags.json"), _REPLACEMENTS)
DIALECT = Dialect(
    TABLE.title,
    {*TABLE.names, MORE_NAMES},
    {
        **{size: f"parallel.{size}" for size in ("tp", "dp", "pp", "cp")},
        "model": "the key model",
        "attention dp": "parallel.dp",
        "ep": "--enable-expert-parallel (parallel.ep: true)",
        "context": "--max-model-len",
        "requests": "--max-num-seqs",
        "block": "--block-size",
        "memory": "--gpu-memory-utilization",
        "prefill tokens": "--max-num-batched-tokens",
        "chunked prefill": "--enable-chunked-prefill",
        "no prefix cache": "--no-enable-prefix-caching",
        "speculation": "--speculative-config",
        "eager": "--enforce-eager",
        "seed": "--seed",
        "scheduling": "--scheduling-policy",
        "leader": "the order of hosts",
        "log level": "env.VLLM_LOGGING_LEVEL",
        "request log": "--enable-log-requests",
        "model overrides": "--hf-overrides",
    },
)
_SET_OR_JUDGED = re.compile(r"parallel|max-model|memory-util|served|executor|headless|node|master|api-key|hf-token")


def expert_parallel(value: Any) -> bool:
    try:
        return values.boolean(value)
    except values.BadValue as problem:
        raise values.BadValue(problem.message, "use ep: true; its size is always tp x dp x cp") from None


SIZES: dict[str, values.Parser] = {**dict.fromkeys(SIZE_FLAGS, values.integer(1, 65536)), "ep": expert_parallel}


def long_name(name: str) -> str:
    """Returns a flag's long name. An abbreviation is expanded only if the plan sets or checks the flag."""
    if name in TABLE.names or name == "O":  # What -O stands for depends on the version.
        return name
    meant = unabbreviated(name, TABLE.names)
    return TABLE.aliases.get(name) or (meant if _SET_OR_JUDGED.search(meant) else name)
