"""Reads SGLang's options from `args`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ....module_utils._findings import Findings
from ..._inventory import values
from ..._inventory.command_line import CommandLine, Options, shell_variable
from ..._inventory.fields import Fields
from ..._inventory.values import Version
from .. import reading
from ..flag_table import ABSENT, LIST, parser_for
from . import flags, sizes
from .flags import BOOTSTRAP_PORT, MODULE, TABLE

# With these the server is no longer one that answers plain HTTP, or starts its own workers.
_UNSUPPORTED = ("ssl-certfile", "ssl-keyfile", "ssl-keyfile-password", "grpc-mode", "encoder-only", "use-ray")
_TYPED: dict[str, values.Parser] = {
    **sizes.FLAGS,
    **dict.fromkeys(("page-size", "max-running-requests"), values.integer(1)),
    "chunked-prefill-size": values.integer(-1),
    "ep-num-redundant-experts": values.integer(0),
    "mem-fraction-static": values.positive_number(1),
    "dtype": reading.DTYPE,
    "device": values.choice(("npu",)),
    BOOTSTRAP_PORT: values.integer(1024, 65535),
}


def name_options(line: CommandLine, findings: Findings) -> Iterator[tuple[str, Any]]:
    operands = reading.after_command(line, "sglang", MODULE)
    if len(operands) == 1:
        yield "model-path", operands[0]
    elif operands:
        fix = "put other commands in setup, and the router's flags in router.args"
        reading.refuse_command(line, f"python3 -m {MODULE}", fix, findings)
    yield from ((flags.long_name(name), value) for name, value in line.options)


def read_options(given: Options, version: Version, findings: Findings) -> Options:
    result = Fields()
    for name, value in given.items():
        kind = TABLE.kind(name, version)
        if value is False and name not in _TYPED:
            result[name] = False
        elif name in _UNSUPPORTED:
            findings.refuse("key.unsupported", f"--{name} is not supported with SGLang", "remove it")
        elif shell_variable(value) and name in _TYPED:
            if name != BOOTSTRAP_PORT:
                reading.refuse_unfilled(name, value, findings)
        else:
            # The size flags are rewritten for each version, so any version may be given them.
            if kind == ABSENT and name not in sizes.FLAGS:
                TABLE.report_absent(name, version, findings)
            by_kind = reading.as_given if kind == LIST else parser_for(kind)  # Some of SGLang's lists may be empty.
            result.read(name, value, _TYPED.get(name) or by_kind, findings, f"--{name}")
    return dict(result)
