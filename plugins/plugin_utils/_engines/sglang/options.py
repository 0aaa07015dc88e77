"""Reads SGLang's options from `args`, and spells them on a command line."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ....module_utils._findings import Findings
from ..._inventory import values
from ..._inventory.command_line import CommandLine, Words, shell_variable
from ..._inventory.fields import Fields
from ..._inventory.service import Version
from ..._words import nearest, shown
from ..dialect import Dialect
from . import flags, sizes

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
    "SGLang",
    flags.ALL.keys(),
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

_COMMAND = re.compile(r"(\S*/)?(sglang serve|python[\d.]* -m sglang\.launch_server)( |$)")
# With these the server is no longer one that answers plain HTTP, or starts its own workers.
_NOT_BUILT = ("ssl-certfile", "ssl-keyfile", "ssl-keyfile-password", "grpc-mode", "encoder-only", "use-ray")
_SUCCESSORS = {
    "disable-cuda-graph": "use --disable-decode-cuda-graph --disable-prefill-cuda-graph",
    "cuda-graph-bs": "use --cuda-graph-bs-decode",
    "cuda-graph-max-bs": "use --cuda-graph-max-bs-decode",
}
_TYPED: dict[str, values.Parser] = {
    **sizes.FLAGS,
    **dict.fromkeys(("page-size", "max-running-requests"), values.integer(1)),
    "chunked-prefill-size": values.integer(-1),
    "ep-num-redundant-experts": values.integer(0),
    "mem-fraction-static": values.positive_number(1),
    "dtype": values.choice(("auto", "half", "float16", "bfloat16", "float", "float32")),
    "device": values.choice(("npu",)),
    BOOTSTRAP_PORT: values.integer(1024, 65535),
}


def name_options(line: CommandLine, findings: Findings) -> Iterator[tuple[str, Any]]:
    command = _COMMAND.match(" ".join(line.words))
    operands = line.words[len(command[0].split()) :] if command else line.words
    if len(operands) == 1:
        yield "model-path", operands[0]
    elif operands:
        message = f"args starts with {shown(' '.join(operands[:3]))}, which is not `python3 -m sglang.launch_server`"
        findings.refuse("args.syntax", message, "put other commands in setup, and the router's flags in router.args")
    yield from ((flags.long_name(name), value) for name, value in line.options)


def read_options(given: Mapping[str, Any], version: Version, findings: Findings) -> dict[str, Any]:
    result = Fields()
    for name, value in given.items():
        kind = flags.kind(name, version)
        if value is False and name not in _TYPED:
            result[name] = False
        elif name in _NOT_BUILT:
            findings.refuse("key.unsupported", f"--{name} is not supported with SGLang", "remove it")
        elif shell_variable(value) and name in _TYPED:
            if name != BOOTSTRAP_PORT:
                message = f"--{name} is {value}, and no shell runs the command"
                findings.refuse("args.shell_variable", message, f"write the value, or set env.{shell_variable(value)}")
        else:
            # The sizes are spelt anew for the version.
            if kind == flags.ABSENT and name not in sizes.FLAGS:
                _report_absent(name, version, findings)
            result.read(name, value, _TYPED.get(name) or _parser(kind), findings, f"--{name}")
    return dict(result)


def _report_absent(name: str, version: Version, findings: Findings) -> None:
    known_in = list(flags.ALL.get(name, ()))
    if not known_in or (not flags.VERSIONS[0] <= version <= flags.VERSIONS[-1] and name not in _SUCCESSORS):
        close = nearest(name, (flag for flag in flags.ALL if flags.kind(flag, version) != flags.ABSENT), cutoff=0.8)
        fix = f"did you mean --{close}?" if close else "check that the image's SGLang has it"
        findings.warning("args.unknown_flag", f"--{name} is not a known flag of SGLang, and is passed on", fix)
    elif version < known_in[-1]:
        later = next(known for known in known_in if known > version)
        message = f"{flags.spelt(version)} does not have --{name}, which {flags.spelt(later)} has"
        findings.error("args.version", message, "use a newer image, or correct engine_version")
    else:
        message = f"{flags.spelt(version)} no longer has --{name}, which {flags.spelt(known_in[-1])} had"
        findings.error("args.version", message, _SUCCESSORS.get(name, "remove it, or correct engine_version"))


def _parser(kind: str) -> values.Parser:
    def with_operands(value: Any) -> Any:
        if value is True and kind == flags.VALUE:
            raise values.BadValue("has no value", "give it one", "args.syntax")
        if isinstance(value, Words) and kind == flags.VALUE:
            raise values.BadValue("is followed by several words", "quote a value that has spaces", "args.syntax")
        return values.literal(value) if isinstance(value, str) else value

    return values.boolean if kind == flags.SWITCH else with_operands


def words(name: str, value: Any, version: Version) -> list[str]:
    if value is None or value is False:
        return [f"--no-{name}"] if value is False and flags.kind(f"no-{name}", version) != flags.ABSENT else []
    is_several = isinstance(value, list) and flags.kind(name, version) != flags.VALUE
    operands = [] if value is True else value if is_several else [value]
    texts = [word if isinstance(word, str) else json.dumps(word, sort_keys=True) for word in operands]
    # argparse would take a value such as -x for a flag.
    return [f"--{name}={texts[0]}"] if len(texts) == 1 and re.match(r"-\D", texts[0]) else [f"--{name}", *texts]
