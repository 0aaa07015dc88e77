"""Reads vLLM's options from `args`, and spells them on a command line."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ....module_utils._findings import Findings
from ..._inventory import values
from ..._inventory.command_line import CommandLine, Words, as_switch, shell_variable
from ..._inventory.fields import Fields
from ..._inventory.service import Version
from ..._plain import merged
from ..._words import nearest, shown
from ..dialect import Dialect
from . import flags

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

# These change how the server is reached, so that it could not be verified.
_NOT_BUILT = ("ssl-certfile", "ssl-keyfile", "uds", "grpc", "data-parallel-multi-port-external-lb")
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
DIALECT = Dialect(
    "vLLM",
    {*flags.ALL, MORE_NAMES},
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
_COMMAND = re.compile(r"(\S*/)?vllm serve|(\S*/)?python[\d.]* -m vllm\.entrypoints\.openai\.api_server")
_JSON_FLAG = re.compile(r".*-(config|overrides|kwargs)")


def expert_parallel(value: Any) -> bool:
    try:
        return values.boolean(value)
    except values.BadValue as problem:
        raise values.BadValue(problem.message, "use ep: true; its size is always tp x dp x cp") from None


SIZES: dict[str, values.Parser] = {**dict.fromkeys(SIZE_FLAGS, values.integer(1, 65536)), "ep": expert_parallel}


def name_options(line: CommandLine, findings: Findings) -> Iterator[tuple[str, Any]]:
    command = _COMMAND.match(" ".join(line.words))
    rest = line.words[len(command[0].split()) if command else 0 :]
    if len(rest) > 1:
        message = f"args starts with {shown(' '.join(rest[:2]))}, which is not `vllm serve MODEL`"
        findings.refuse("args.syntax", message, "put other commands in setup")
    elif rest:
        yield "model", rest[0]
    for spelling, value in _with_late_model(line.options) if command and not rest else line.options:
        name, dot, keys = spelling.partition(".")
        name = flags.long_name(name) + dot + keys
        if name == "distributed-executor-backend" and value == "uni":  # What vLLM picks for one device anyway.
            continue
        if name.startswith("no-") and flags.has_negative(name[3:]) and as_switch(value) is not None:
            yield name[3:], not as_switch(value)
        elif name == "served-model-name" and isinstance(value, list) and value:
            yield name, value[0]
            yield MORE_NAMES, value[1:]
        else:
            yield name, value


def _with_late_model(options: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """`vllm serve` also takes the model after its flags."""
    for name, value in options:
        words = value if isinstance(value, Words) else [value]
        own = {flags.VALUE: 1, flags.SWITCH: 0, flags.TOGGLE: 0}.get(
            flags.kind(flags.long_name(name), flags.VERSIONS[-1])
        )
        if own == len(words) - 1 and str(words[-1]).startswith("/"):
            yield from ((name, words[0] if own else True), ("model", words[-1]))
        else:
            yield name, value


def read_options(given: Mapping[str, Any], version: Version, findings: Findings) -> dict[str, Any]:
    result = Fields()
    for name, value in given.items():
        kind = flags.kind(name.partition(".")[0], version)
        if name in _NOT_BUILT and value is not False:
            findings.refuse("key.unsupported", f"--{name} is not supported by this release", "remove it")
        elif name in PORT_FLAGS:
            if not shell_variable(value):
                result.read(name, value, values.integer(1024, 65535), findings, f"--{name}")
        else:
            if kind == flags.ABSENT and value is not False:
                _report_absent(name, version, findings)
            if shell_variable(value) and name in _TYPED:
                fix = f"write the value, or set env.{shell_variable(value)}"
                findings.refuse("args.shell_variable", f"--{name} is {value}, which no shell fills in", fix)
            else:
                result.read(name, value, _parser(name, kind), findings, f"--{name}")
    return dict(result)


def _report_absent(spelling: str, version: Version, findings: Findings) -> None:
    name = spelling.partition(".")[0]
    if spelling == MORE_NAMES or re.fullmatch(r"O\d?", name):
        return
    if name in _REPLACEMENTS and name not in flags.ALL and version >= flags.VERSIONS[0]:
        findings.error(
            "args.version", f"--{name} was gone by vLLM {flags.spelt(flags.VERSIONS[0])}", _REPLACEMENTS[name]
        )
        return
    if name not in flags.ALL or version < flags.VERSIONS[0]:
        close = nearest(name, flags.names(version), cutoff=0.8)
        fix = f"did you mean --{close}?" if close else "check that the image's vLLM has it"
        findings.warning("args.unknown_flag", f"--{name} is not a known flag of vLLM, and is passed on", fix)
        return
    first, last = flags.lifetime(name)
    if version < first:
        message = f"--{name} came with vLLM {flags.spelt(first)}, and this is {flags.spelt(version)}"
        findings.error("args.version", message, "use a newer image, or correct engine_version")
    else:
        message = f"--{name} was last in vLLM {flags.spelt(last)}, and this is {flags.spelt(version)}"
        findings.error("args.version", message, _REPLACEMENTS.get(name, "remove it"))


def tokens(value: Any) -> int | None:
    """A count as vLLM reads it, where 32k is 32000 and 32K is 32768. None for anything else, such as auto."""
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,6})?)([kmgKMG]?)", str(value).strip())
    if not match:
        return None
    power = " kmg".index(match[2].lower() or " ")
    return int(float(match[1]) * (1024 if match[2].isupper() else 1000) ** power)


def _count(value: Any) -> str:
    word = values.tidy(str(value))
    if not tokens(word) or re.fullmatch(r".*\.[0-9]*", word):
        raise values.BadValue(f"is {shown(value)}", "use a whole number above 0")
    return word


_TYPED: dict[str, values.Parser] = {
    "max-model-len": lambda value: word if (word := str(value).strip().lower()) in ("-1", "auto") else _count(value),
    "max-num-batched-tokens": _count,
    **dict.fromkeys(("max-num-seqs", "block-size", "max-loras", "max-cpu-loras", "max-lora-rank"), values.integer(1)),
    "api-server-count": values.integer(0),
    "gpu-memory-utilization": values.positive_number(1),
    "dtype": values.choice(("auto", "half", "float16", "bfloat16", "float", "float32")),
}


def _parser(name: str, kind: str) -> values.Parser:
    if name in _TYPED:
        return _TYPED[name]
    if kind in (flags.SWITCH, flags.TOGGLE):
        return values.boolean

    def parse(value: Any) -> Any:
        if value is True and kind in (flags.VALUE, flags.LIST) and "." not in name:
            raise values.BadValue("has no value", "give it one", "args.syntax")
        if isinstance(value, Words) and kind == flags.VALUE and name not in REPEATABLE_FLAGS and "." not in name:
            raise values.BadValue(
                "takes one value, not several", "put quotes around a value with spaces", "args.syntax"
            )
        if isinstance(value, str):
            values.literal(value)
            if _JSON_FLAG.fullmatch(name) and value.lstrip().startswith("{"):
                values.mapping(value)
        return value

    return parse


def as_mapping(options: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    """The JSON that an option holds, with what its dotted forms add."""
    try:
        whole = values.mapping(options.get(name, {}))
    except values.BadValue:
        whole = {}
    for key, value in options.items():
        if key.startswith(f"{name}."):
            with contextlib.suppress(ValueError, TypeError, RecursionError):
                value = json.loads(value)
            for part in reversed(key.split(".")[1:]):
                value = {part: value}
            whole = merged(whole, value)
    return whole


def words(name: str, value: Any, version: Version) -> list[str]:
    flag = f"-{name}" if name.startswith("O") else f"--{name}"
    kind = flags.kind(name, version)
    if "." in name:
        return [flag, _word(value)]
    if value is False:
        return [f"--no-{name}"] if kind == flags.TOGGLE else []
    if value is True:
        return [flag]
    if name in REPEATABLE_FLAGS:
        return [word for entry in value for word in (flag, _word(entry))]
    if isinstance(value, list) and kind != flags.VALUE:
        return [flag, *map(_word, value)]
    # A value such as -x would be taken for a flag.
    return [f"{flag}={value}"] if re.match(r"-\D", str(value)) else [flag, _word(value)]


def _word(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), sort_keys=True)
