"""Helpers that the engines share for reading a command line pasted from a guide."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from ...module_utils._findings import Findings
from .._inventory import values
from .._inventory.command_line import CommandLine, shell_variable
from .._words import nearest, shown

DTYPE = values.choice(("auto", "half", "float16", "bfloat16", "float", "float32"))


def after_command(line: CommandLine, program: str, module: str) -> list[str]:
    """Returns the words before the first flag, without a leading `PROGRAM serve` or `python -m MODULE`."""
    command = re.match(rf"(\S*/)?({program} serve|python[\d.]* -m {re.escape(module)})( |$)", " ".join(line.words))
    return line.words[len(command[0].split()) if command else 0 :]


def refuse_command(line: CommandLine, expected: str, fix: str, findings: Findings) -> None:
    findings.refuse(
        "args.syntax", f"args starts with {shown(' '.join(line.words[:3]))}, which is not `{expected}`", fix
    )


def unabbreviated(name: str, known: Iterable[str]) -> str:
    """Expands a unique prefix to the whole flag, as argparse would, so that abbreviations are checked too."""
    meant = [flag for flag in known if flag.startswith(name)]
    return meant[0] if len(meant) == 1 else name


def as_given(value: Any) -> Any:
    return values.literal(value) if isinstance(value, str) else value


def refuse_unfilled(name: str, value: object, findings: Findings) -> None:
    fix = f"write the value, or set env.{shell_variable(value)}"
    findings.refuse("args.shell_variable", f"--{name} is {value}, which no shell fills in", fix)


def warn_of_unfilled(name: str, value: object, findings: Findings) -> None:
    message = f"--{name} is passed on as the text {shown(value)}: no shell fills it in"
    findings.warning("args.shell_variable", message, "write the value; a plain $NAME is also looked up in env")


def warn_of_unknown(name: str, title: str, known: Iterable[str], findings: Findings) -> None:
    close = nearest(name, known, cutoff=0.8)
    fix = f"did you mean --{close}?" if close else f"check that the image's {title} has it"
    findings.warning("args.unknown_flag", f"--{name} is not a known flag of {title}, and is passed on", fix)


def warn_of_config_file(findings: Findings) -> None:
    message = "the options in the file of --config are not checked, and may undo the plan"
    findings.warning("args.config_file", message, "write them in args")
