"""The command line of the API server."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any, Callable

_NUMBERS = """
port=8000 workers=1 metrics-port=8001 controller-port=-1 max-waiting-time=-1 max-concurrency=512 max-model-len=2048
block-size=64 use-warmup=0 engine-worker-queue-port=8002 max-num-seqs=8 num-gpu-blocks-override max-num-batched-tokens
data-parallel-size=1 prealloc-dec-block-slot-num-threshold=5 cache-queue-port=8003 static-decode-blocks=2
max-num-partial-prefills=1 max-long-partial-prefills=1 long-prefill-token-threshold=0 scheduler-max-size=-1
scheduler-ttl=900 scheduler-port=6379 scheduler-db=0 scheduler-load-shards-num=1 scheduler-sync-period=5
scheduler-expire-period=3000 scheduler-release-load-expire-period=600 scheduler-reader-parallel=4
scheduler-writer-parallel=4 scheduler-reader-batch-size=200 scheduler-writer-batch-size=200"""
_TEXTS = """
host=0.0.0.0 model revision model-config-name tokenizer task reasoning-parser tool-call-parser tool-parser-plugin
load-strategy quantization guided-decoding-backend=off guided-decoding-disable-any-whitespace load_choices
splitwise-role=mixed cache-transfer-protocol=ipc scheduler-name=local scheduler-host=127.0.0.1 scheduler-password
scheduler-topic=default config"""
_FRACTIONS = "gpu-memory-utilization=0.9 kv-cache-ratio=0.75 swap-space scheduler-min-load-score=3"
_JSON = "limit-mm-per-prompt mm-processor-kwargs speculative-config graph-optimization-config early-stop-config"
_LISTS = "ips innode-prefill-ports pd-comm-port rdma-comm-ports"
_SWITCHES = """
enable-mm dynamic-load-weight use-cudagraph enable-logprob enable-early-stop enable-custom-all-reduce
enable-expert-parallel enable-prefix-caching enable-chunked-prefill"""
_TYPES: dict[str, Callable[[str], Any]] = {
    _NUMBERS: int,
    _TEXTS: str,
    _FRACTIONS: float,
    _JSON: json.loads,
    _LISTS: lambda text: text.split(","),
}


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("api_server.py", usage="%(prog)s [options]")
    parser.add_argument("--tensor-parallel-size", "-tp", type=int, default=1)
    for entries, kind in _TYPES.items():
        for name, _, default in (entry.partition("=") for entry in entries.split()):
            parser.add_argument(f"--{name}", type=kind, default=default or None)
    for name in _SWITCHES.split():
        parser.add_argument(f"--{name}", action="store_true")
    flags = parser.parse_args(words)
    if flags.config:  # The stand-in reads only the YAML that is also JSON.
        parser.set_defaults(**json.loads(Path(flags.config).read_text()))
    return parser.parse_args(words)
