"""Finds arguments and variables that Linux would refuse to start a program with."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ...module_utils._findings import Findings
from .plan import Member

# The limit of one argument or variable: MAX_ARG_STRLEN, with pages of 4 KiB.
_LONGEST = 128 << 10
# The limit of all together: a quarter of the usual size of the stack.
_MOST_IN_ALL = 2 << 20
# A finding shows no more of a name than this.
_LONGEST_NAME_SHOWN = 80
_FIX = "put the text in a file, mount it with container.mounts, and give its path"


def check(member: Member, findings: Findings) -> None:
    service = member.service
    for process in member.launch.processes:
        _check("the engine", process.argv, {**process.env, **service.secret_env}, findings)
    _check("the container", [*member.container["extra_args"], *member.container["mounts"]], {}, findings)
    # The launcher runs setup from a file, so only what it exports is limited.
    exports = re.findall(r"""\bexport\s+(\w+)=('[^']*|"[^"]*|\S*)""", service.setup)
    _check("what setup starts", [], {name: value.lstrip("'\"") for name, value in exports}, findings)


def _check(whose: str, argv: Sequence[str], env: Mapping[str, str], findings: Findings) -> None:
    sizes, flag = [], "an argument"
    for word in argv:
        flag = word.partition("=")[0][:_LONGEST_NAME_SHOWN] if word.startswith("-") else flag
        sizes.append((flag, _size(word)))
    sizes += [(name[:_LONGEST_NAME_SHOWN], _size(f"{name}={value}")) for name, value in env.items()]
    too_long = [(name, size) for name, size in sizes if size > _LONGEST]
    for name, size in too_long:
        message = f"{name} of {whose} takes {size} bytes, and Linux allows one argument or variable 128 KiB"
        findings.error("value.range", message, _FIX)
    if not too_long and sum(size for __, size in sizes) > _MOST_IN_ALL:
        message = f"the arguments and variables of {whose} take more than the 2 MiB that Linux allows in all"
        findings.error("value.range", message, _FIX)


def _size(text: str) -> int:
    """Counts the NUL that ends each text too."""
    return len(text.encode(errors="replace")) + 1
