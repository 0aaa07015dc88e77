"""Reads vLLM's options from `args`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ....module_utils._findings import Findings
from ..._inventory import values
from ..._inventory.command_line import CommandLine, Options, Words, as_switch, shell_variable
from ..._inventory.fields import Fields
from ..._inventory.values import Version
from ..._words import shown
from .. import reading
from ..flag_table import ABSENT, LIST, SWITCH, TOGGLE, VALUE, parser_for
from . import flags
from .flags import MORE_NAMES, PORT_FLAGS, REPEATABLE_FLAGS, TABLE
from .settings import tokens

# These change how the server is reached, so that it could not be verified.
_UNSUPPORTED = ("ssl-certfile", "ssl-keyfile", "uds", "grpc", "data-parallel-multi-port-external-lb")
_IN_NO_TABLE = re.compile(rf"O\d?|{re.escape(MORE_NAMES)}")
_JSON_FLAG = re.compile(r".*-(config|overrides|kwargs)")


def name_options(line: CommandLine, findings: Findings) -> Iterator[tuple[str, Any]]:
    rest = reading.after_command(line, "vllm", "vllm.entrypoints.openai.api_server")
    if len(rest) > 1:
        reading.refuse_command(line, "vllm serve MODEL", "put other commands in setup", findings)
    elif rest:
        yield "model", rest[0]
    for spelling, value in _with_late_model(line.options) if line.words and not rest else line.options:
        name, dot, keys = spelling.partition(".")
        name = flags.long_name(name) + dot + keys
        if name == "distributed-executor-backend" and value == "uni":  # What vLLM picks for one device anyway.
            continue
        if name.startswith("no-") and TABLE.was_a_toggle(name[3:]) and as_switch(value) is not None:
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
        own = {VALUE: 1, SWITCH: 0, TOGGLE: 0}.get(TABLE.kind(flags.long_name(name), TABLE.versions[-1]))
        if own == len(words) - 1 and str(words[-1]).startswith("/"):
            yield from ((name, words[0] if own else True), ("model", words[-1]))
        else:
            yield name, value


def read_options(given: Options, version: Version, findings: Findings) -> Options:
    result = Fields()
    for name, value in given.items():
        flag = name.partition(".")[0]
        kind = TABLE.kind(flag, version)
        if name in _UNSUPPORTED and value is not False:
            findings.refuse("key.unsupported", f"--{name} is not supported by this release", "remove it")
        elif name in PORT_FLAGS:
            if not shell_variable(value):
                result.read(name, value, values.integer(1024, 65535), findings, f"--{name}")
        else:
            if kind == ABSENT and value is not False and not _IN_NO_TABLE.fullmatch(flag):
                TABLE.report_absent(flag, version, findings)
            if shell_variable(value) and name in _TYPED:
                reading.refuse_unfilled(name, value, findings)
            else:
                result.read(name, value, _TYPED.get(name) or _parser(name, kind), findings, f"--{name}")
    return dict(result)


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
}


def _parser(name: str, kind: str) -> values.Parser:
    # A dotted key takes whatever its JSON does.
    by_kind = parser_for(ABSENT if "." in name else LIST if name in REPEATABLE_FLAGS else kind)

    def parse(value: Any) -> Any:
        if isinstance(value, str) and _JSON_FLAG.fullmatch(name) and value.lstrip().startswith("{"):
            values.mapping(value)
        return by_kind(value)

    return parse
