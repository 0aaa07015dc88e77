"""The flags of SGLang's server by version. tools/sglang_flags.py generates the table from the official wheels."""

from __future__ import annotations

import json
from pathlib import Path

from ..._inventory import values
from ..._inventory.service import Version

ABSENT, SWITCH, VALUE, LIST = "-svl"

_TABLE = json.loads((Path(__file__).parent / "flags.json").read_bytes())
VERSIONS = tuple(map(values.version, _TABLE["versions"]))
# By flag, its kind in each version that has it.
ALL: dict[str, dict[Version, str]] = {
    name: {version: letter for version, letter in zip(VERSIONS, letters) if letter != ABSENT}
    for name, letters in _TABLE["flags"].items()
}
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


def long_name(name: str) -> str:
    """SGLang takes any prefix that is unique."""
    if name not in ALL and name not in _ALIASES:
        meant = [flag for flag in ALL if flag.startswith(name)]
        name = meant[0] if len(meant) == 1 else name
    return _ALIASES.get(name, name)


def kind(name: str, version: Version) -> str:
    """For a version between two in the table, a flag of either counts."""
    before = max((known for known in VERSIONS if known <= version), default=VERSIONS[0])
    after = min((known for known in VERSIONS if known >= version), default=VERSIONS[-1])
    kinds = ALL.get(name, {})
    return kinds.get(before) or kinds.get(after, ABSENT)


def spelt(version: Version) -> str:
    return "SGLang {}.{}.{}".format(*version)
