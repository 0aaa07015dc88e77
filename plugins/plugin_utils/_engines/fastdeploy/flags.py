"""Reads FastDeploy's options: the flags of its API server, with the values that each takes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ....module_utils._findings import Findings
from ..._inventory import addresses, values
from ..._inventory.command_line import CommandLine, Options, as_switch
from ..._inventory.engine import Dialect
from ..._inventory.values import Version
from ..._words import shown
from .. import reading

MODULE = "fastdeploy.entrypoints.openai.api_server"
# The development branch just after this release, when the only port to Ascend was proposed.
VERSION = (2, 1, 0)
NEXT_VERSION = (2, 2, 0)

SIZE_FLAGS = {"tp": "tensor-parallel-size", "dp": "data-parallel-size", "ep": "enable-expert-parallel"}
SIZES: dict[str, values.Parser] = {"tp": values.integer(1, 65536), "dp": values.integer(1, 65536), "ep": values.boolean}
FLAG_KEYS = {
    "model": "model",
    "served-model-name": "served_name",
    "task": "task",
    "host": "listen",
    "port": "port",
    **{flag: f"parallel.{size}" for size, flag in SIZE_FLAGS.items()},
}
# FastDeploy has no variable for the password, so that name is our own.
SECRET_FLAGS = {"api-key": "FD_API_KEY", "scheduler-password": "FD_SCHEDULER_PASSWORD"}

_PORT = values.integer(1024, 65535)
_COUNT, _COUNT_OR_NONE = values.integer(1), values.integer(0)


def _list_of(parser: values.Parser) -> values.Parser:
    def parse(value: Any) -> list[Any]:
        entries = [parser(entry) for entry in values.items(value)]
        if not entries or len(set(entries)) < len(entries):
            raise values.BadValue("is empty, or has an entry twice", "give different entries, as a,b,c")
        return entries

    return parse


def _controller_port(value: Any) -> list[int]:
    return [] if str(value).strip() == "-1" else [_PORT(value)]


def _number(value: Any) -> float:
    return 0 if str(value).strip() in ("0", "0.0") else values.positive_number()(value)


def _host(value: Any) -> str:
    name = addresses.as_address(values.text(value)) or values.text(value)
    if not addresses.as_address(name) and not name.replace("-", "").replace("_", "").replace(".", "").isalnum():
        # A URL may hold the password, so it is not quoted.
        raise values.BadValue("is not a host", "give a name or an address alone; the port is --scheduler-port")
    return name


def _quantization(value: Any) -> Any:
    if isinstance(value, dict) or str(value).lstrip().startswith("{"):
        return values.mapping(value)
    if not isinstance(value, str) or value == "ascend":
        raise values.BadValue(f"is {shown(value)}", "use one of FastDeploy's, such as wint8 or wint4")
    return values.text(value)


PROTOCOLS = _list_of(values.choice(("rdma", "ipc")))
SWITCHES = """
dynamic-load-weight enable-chunked-prefill enable-custom-all-reduce enable-early-stop enable-logprob enable-mm
enable-prefix-caching use-cudagraph""".split()  # noqa: SIM905
_TEXTS = "config model-config-name reasoning-parser revision tokenizer tool-call-parser tool-parser-plugin"
_JSON = "early-stop-config graph-optimization-config limit-mm-per-prompt mm-processor-kwargs speculative-config"
_COUNTS = """
block-size max-concurrency max-long-partial-prefills max-num-batched-tokens max-num-partial-prefills
num-gpu-blocks-override scheduler-expire-period scheduler-load-shards-num scheduler-reader-batch-size
scheduler-reader-parallel scheduler-release-load-expire-period scheduler-sync-period scheduler-ttl
scheduler-writer-batch-size scheduler-writer-parallel workers"""
_MAY_BE_ZERO = "long-prefill-token-threshold prealloc-dec-block-slot-num-threshold scheduler-db static-decode-blocks"
_PORT_LISTS = "cache-queue-port engine-worker-queue-port innode-prefill-ports metrics-port pd-comm-port rdma-comm-ports"

PARSERS: dict[str, values.Parser] = {
    **dict.fromkeys(SWITCHES, values.boolean),
    **dict.fromkeys(_TEXTS.split(), values.label),
    **dict.fromkeys(_JSON.split(), values.mapping),
    **dict.fromkeys(_COUNTS.split(), _COUNT),
    **dict.fromkeys(_MAY_BE_ZERO.split(), _COUNT_OR_NONE),
    **dict.fromkeys(_PORT_LISTS.split(), _list_of(_PORT)),
    "cache-transfer-protocol": PROTOCOLS,
    "controller-port": _controller_port,
    "gpu-memory-utilization": values.positive_number(1),
    "guided-decoding-backend": values.choice(("off", "auto", "xgrammar")),
    "guided-decoding-disable-any-whitespace": values.boolean,
    "ips": _list_of(addresses.address),
    "kv-cache-ratio": values.positive_number(1),
    "load-choices": values.text,
    "load-strategy": values.text,
    "max-model-len": values.integer(16),
    "max-num-seqs": values.integer(1, 256),
    "max-waiting-time": values.integer(-1),
    "quantization": _quantization,
    "scheduler-host": _host,
    "scheduler-max-size": values.integer(-1),
    "scheduler-min-load-score": _number,
    "scheduler-name": values.choice(("local", "global", "splitwise")),
    "scheduler-port": values.integer(1, 65535),
    "scheduler-topic": values.label,
    "splitwise-role": values.choice(("mixed", "prefill", "decode")),
    "swap-space": _number,
    "use-warmup": lambda value: int(values.boolean(value)),
}
# Flags of later releases, which are passed on unchecked. vLLM has flags of the same names, so without this list they
# would be refused as another engine's.
LATER = """
chat-template convert disable-chunked-mm-input disable-custom-all-reduce enable-eplb eplb-config logits-processors
logprobs-mode max-logprobs override-pooler-config runner seed""".split()  # noqa: SIM905

DIALECT = Dialect(
    "FastDeploy",
    # vLLM accepts --enable-mm as an abbreviation of its own flag.
    {*PARSERS, *LATER, *FLAG_KEYS, *SECRET_FLAGS} - {"enable-mm"},
    {
        "model": "the key model",
        **{size: f"parallel.{size}" for size in ("tp", "dp")},
        "ep": "parallel.ep: true",
        "context": "--max-model-len",
        "requests": "--max-num-seqs",
        "block": "--block-size",
        "memory": "--gpu-memory-utilization",
        "prefill tokens": "--max-num-batched-tokens",
        "chunked prefill": "--enable-chunked-prefill",
        "speculation": "--speculative-config",
        "leader": "the order of hosts",
    },
)


# The plan computes these, so a $NAME pasted from a guide needs no value.
_PLANNED = ("ips", "splitwise-role", "metrics-port", "engine-worker-queue-port", "cache-queue-port")
_TAKE_TRUE = (*SWITCHES, "guided-decoding-disable-any-whitespace", "use-warmup")
_UNSUPPORTED = {
    "router": "use the keys prefill and decode, which meet in Redis",
    "local-data-parallel-id": "use parallel.dp, or several replicas",
}


def name_options(line: CommandLine, findings: Findings) -> Iterator[tuple[str, Any]]:
    if reading.after_command(line, "fastdeploy", MODULE):
        fix = "give the model with the key model, and put other commands in setup"
        reading.refuse_command(line, f"python -m {MODULE}", fix, findings)
    for name, value in line.options:
        if name.startswith("no-") and name[3:] in SWITCHES and as_switch(value) is not None:
            yield name[3:], not as_switch(value)
        else:
            yield SIZE_FLAGS["tp"] if name == "tp" else reading.unabbreviated(name, DIALECT.flags), value


def read_options(given: Options, version: Version, findings: Findings) -> Options:
    # Everything is off by default, and YAML also reads the value `off` as false.
    in_use = {name: value for name, value in given.items() if value is not False or name not in PARSERS}
    return _READER.read(in_use, version, findings)


def _needing_a_value(parser: values.Parser) -> values.Parser:
    def parse(value: Any) -> Any:
        if value is True:
            raise values.BadValue("has no value", "give it one", "args.syntax")
        return parser(value)

    return parse


def _check_name(name: str, version: Version, findings: Findings) -> None:
    if name not in PARSERS and name not in LATER:
        reading.warn_of_unknown(name, DIALECT.title, DIALECT.flags, findings)
    elif name in LATER and version < NEXT_VERSION:
        message = f"--{name} came after FastDeploy 2.1, and is passed on"
        findings.warning("args.unknown_flag", message, "set engine_version, if the image is newer")


_READER = reading.OptionReader(
    title=DIALECT.title,
    typed={name: parser if name in _TAKE_TRUE else _needing_a_value(parser) for name, parser in PARSERS.items()},
    planned=_PLANNED,
    unsupported=_UNSUPPORTED,
    check_name=_check_name,
    parser_of=lambda name, version: reading.as_given,
)
