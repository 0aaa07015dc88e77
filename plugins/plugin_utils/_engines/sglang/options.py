"""Reads SGLang's options: which versions have each flag, and what it means to the plan."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ....module_utils._findings import Findings
from ..._inventory import values
from ..._inventory.command_line import CommandLine
from ..._inventory.engine import Dialect
from ..._inventory.values import Version
from ..._planner.layout import DEVICE_SIZES
from .. import reading
from ..reading import LIST, FlagTable, NameTable, OptionReader, parser_for, unabbreviated

MODULE = "sglang.launch_server"
_REPLACEMENTS = {
    "disable-cuda-graph": "use --disable-decode-cuda-graph --disable-prefill-cuda-graph",
    "cuda-graph-bs": "use --cuda-graph-bs-decode",
    "cuda-graph-max-bs": "use --cuda-graph-max-bs-decode",
}
TABLE = FlagTable("SGLang", Path(__file__).with_name("flags.json"), _REPLACEMENTS)
NAMES = NameTable("SGLang", Path(__file__).with_name("names.json"))
_SIZE = values.integer(1, 65536)
SIZES: dict[str, values.Parser] = {**dict.fromkeys(DEVICE_SIZES, _SIZE), "ep": values.boolean}
SIZE_FLAGS: dict[str, values.Parser] = {
    **dict.fromkeys(("tp-size", "dp-size", "attn-dp-size", "attn-cp-size", "ep-size"), _SIZE),
    "enable-dp-attention": values.boolean,
}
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

# With these flags, the server would not answer plain HTTP, or would not start its workers itself.
_UNSUPPORTED = ("ssl-certfile", "ssl-keyfile", "ssl-keyfile-password", "grpc-mode", "encoder-only", "use-ray")
_TYPED: dict[str, values.Parser] = {
    **SIZE_FLAGS,
    **dict.fromkeys(("page-size", "max-running-requests"), values.integer(1)),
    "chunked-prefill-size": values.integer(-1),
    "ep-num-redundant-experts": values.integer(0),
    "mem-fraction-static": values.positive_number(1),
    "dtype": reading.DTYPE,
    "device": values.choice(("npu",)),
    BOOTSTRAP_PORT: values.integer(1024, 65535),
}


def _long_name(name: str) -> str:
    if name not in TABLE.names and name not in _ALIASES:
        name = unabbreviated(name, TABLE.names)
    return _ALIASES.get(name, name)


def name_options(line: CommandLine, findings: Findings) -> Iterator[tuple[str, Any]]:
    operands = reading.after_command(line, "sglang", MODULE)
    if len(operands) == 1:
        yield "model-path", operands[0]
    elif operands:
        fix = "put other commands in setup, and the router's flags in router.args"
        reading.refuse_command(line, f"python3 -m {MODULE}", fix, findings)
    yield from ((_long_name(name), value) for name, value in line.options)


def _check_name(name: str, version: Version, findings: Findings) -> None:
    # The size flags are rewritten for each version, so any version may be given them.
    if not TABLE.has(name, version) and name not in SIZE_FLAGS:
        TABLE.report_absent(name, version, findings)


def _parser(name: str, version: Version) -> values.Parser:
    kind = TABLE.kind(name, version)
    return reading.as_given if kind == LIST else parser_for(kind)  # Some of SGLang's lists may be empty.


READER = OptionReader(
    TABLE.title, _TYPED, (BOOTSTRAP_PORT,), dict.fromkeys(_UNSUPPORTED, "remove it"), _check_name, _parser
)
