"""Reads vLLM's options: which versions have each flag, what it means to the plan, and how vLLM reads its value."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ....module_utils._findings import Findings
from ..._inventory import values
from ..._inventory.command_line import CommandLine, Options, Words, as_switch
from ..._inventory.engine import Assumed, Dialect
from ..._inventory.values import RawMapping, Version
from ..._plain import merged
from ..._words import shown
from .. import reading
from ..reading import ABSENT, LIST, SWITCH, TOGGLE, VALUE, FlagTable, NameTable, OptionReader, parser_for, unabbreviated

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
# An image whose tag names no version, such as one that was built for a new model, may hold this or any later release.
OLDEST_ASSUMED = (0, 23, 0)
# The newest release whose flags version 1 of our defaults knew.
NEWEST_OF_DEFAULTS_1 = (0, 23, 0)
TABLE = FlagTable("vLLM", Path(__file__).with_name("flags.json"), _REPLACEMENTS, OLDEST_ASSUMED)
NAMES = NameTable("vllm-ascend", Path(__file__).with_name("names.json"), OLDEST_ASSUMED)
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

# These change how the server is reached, so that it could not be verified.
_UNSUPPORTED = ("ssl-certfile", "ssl-keyfile", "uds", "grpc", "data-parallel-multi-port-external-lb")
_IN_NO_TABLE = re.compile(rf"O\d?|{re.escape(MORE_NAMES)}")
_JSON_FLAG = re.compile(r".*-(config|overrides|kwargs)")


def _expert_parallel(value: Any) -> bool:
    try:
        return values.boolean(value)
    except values.BadValue as problem:
        raise values.BadValue(problem.message, "use ep: true; its size is always tp x dp x cp") from None


SIZES: dict[str, values.Parser] = {**dict.fromkeys(SIZE_FLAGS, values.integer(1, 65536)), "ep": _expert_parallel}


def _long_name(name: str) -> str:
    """Returns a flag's long name. An abbreviation is expanded only if the plan sets or checks the flag."""
    if name in TABLE.names or name == "O":  # What -O stands for depends on the version.
        return name
    meant = unabbreviated(name, TABLE.names)
    return TABLE.aliases.get(name) or (meant if _SET_OR_JUDGED.search(meant) else name)


def tokens(value: Any) -> int | None:
    """Reads a count as vLLM does, where 32k is 32000 and 32K is 32768. Anything else, such as auto, gives None."""
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,6})?)([kmgKMG]?)", str(value).strip())
    if not match:
        return None
    power = " kmg".index(match[2].lower() or " ")
    return int(float(match[1]) * (1024 if match[2].isupper() else 1000) ** power)


def as_mapping(options: Options, name: str) -> RawMapping:
    """Returns the JSON that an option holds, merged with its dotted forms such as --name.key."""
    whole = values.or_none(values.mapping, options.get(name)) or {}
    for key, value in options.items():
        if key.startswith(f"{name}."):
            with contextlib.suppress(ValueError, TypeError, RecursionError):
                value = json.loads(value)
            for part in reversed(key.split(".")[1:]):
                value = {part: value}
            whole = merged(whole, value)
    return whole


def speculation(options: Options) -> RawMapping:
    """Returns --speculative-config, with the keys that have flags of their own."""
    keys = {"spec-method": "method", "spec-model": "model", "spec-tokens": "num_speculative_tokens"}
    return as_mapping(options, "speculative-config") | {keys[flag]: options[flag] for flag in keys if flag in options}


def drafts(options: Options) -> int:
    """Returns the number of tokens that are speculated in each step."""
    return tokens(speculation(options).get("num_speculative_tokens")) or 0


def uses_graphs(options: Options) -> bool:
    """Whether vLLM runs in graph mode, which it does unless it is told to be eager or to compile nothing."""
    config = as_mapping(options, "compilation-config")
    levels = (options.get("O"), options.get("optimization-level"), config.get("mode"), config.get("level"))
    compiles = "O0" not in options and not any(
        str(level).upper() in ("0", "NONE") for level in levels if level is not None
    )
    mode = str(config.get("cudagraph_mode", compiles or "NONE")).upper()
    return mode != "NONE" and not options.get("enforce-eager")


def is_on(text: str) -> bool:
    return text.strip().lower() in ("1", "true")


def name_options(line: CommandLine, findings: Findings) -> Iterator[tuple[str, Any]]:
    rest = reading.after_command(line, "vllm", "vllm.entrypoints.openai.api_server")
    if len(rest) > 1:
        reading.refuse_command(line, "vllm serve MODEL", "put other commands in setup", findings)
    elif rest:
        yield "model", rest[0]
    for spelling, value in _with_late_model(line.options) if line.words and not rest else line.options:
        name, dot, keys = spelling.partition(".")
        name = _long_name(name) + dot + keys
        if name == "distributed-executor-backend" and value == "uni":  # What vLLM picks for one device anyway.
            continue
        # A later flag keeps its --no-, as it did before the table had it: another spelling would restart the replica.
        if (
            name.startswith("no-")
            and TABLE.was_a_toggle(name[3:], NEWEST_OF_DEFAULTS_1)
            and as_switch(value) is not None
        ):
            yield name[3:], not as_switch(value)
        elif name == "served-model-name" and isinstance(value, list) and value:
            yield name, value[0]
            yield MORE_NAMES, value[1:]
        else:
            yield name, value


def _with_late_model(options: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Separates a model path that follows the flags, where `vllm serve` also accepts it, from the flag before it."""
    for name, value in options:
        words = value if isinstance(value, Words) else [value]
        own = {VALUE: 1, SWITCH: 0, TOGGLE: 0}.get(TABLE.kind(_long_name(name), Assumed(TABLE.versions[-1])))
        if own == len(words) - 1 and str(words[-1]).startswith("/"):
            yield from ((name, words[0] if own else True), ("model", words[-1]))
        else:
            yield name, value


def _kind(name: str, version: Version) -> str:
    flag = name.partition(".")[0]
    is_negation = flag.startswith("no-") and TABLE.kind(flag[3:], version) == TOGGLE
    return SWITCH if is_negation else TABLE.kind(flag, version)


def _check_name(name: str, version: Version, findings: Findings) -> None:
    flag = name.partition(".")[0]
    if _kind(name, version) == ABSENT and name not in PORT_FLAGS and not _IN_NO_TABLE.fullmatch(flag):
        TABLE.report_absent(flag, version, findings)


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
    "dtype": reading.DTYPE,
    **dict.fromkeys(PORT_FLAGS, values.integer(1024, 65535)),
}
_NAME_FLAG = re.compile(r"quantization|load-format|[\w-]+-(dtype|parser|mode|backend)")


def _parser(name: str, version: Version) -> values.Parser:
    kind = _kind(name, version)
    # A dotted key takes whatever its JSON does.
    by_kind = parser_for(ABSENT if "." in name else LIST if name in REPEATABLE_FLAGS else kind)

    def parse(value: Any) -> Any:
        if isinstance(value, str) and _JSON_FLAG.fullmatch(name) and value.lstrip().startswith("{"):
            values.mapping(value)
        parsed = by_kind(value)
        if kind == VALUE and _NAME_FLAG.fullmatch(name) and isinstance(value, (list, dict)):
            raise values.BadValue(f"is {shown(value)}", "give one name")
        return parsed

    return parse


READER = OptionReader(TABLE.title, _TYPED, PORT_FLAGS, dict.fromkeys(_UNSUPPORTED, "remove it"), _check_name, _parser)
