"""Regenerates the table of `vllm serve` flags by version, from the parser in each official wheel.

Usage: .venv/bin/python tools/vllm_flags.py [--check]

A flag has one letter per version:
  -  absent
  s  a switch with no negative form
  t  a switch that also has --no-NAME
  v  takes one value
  o  takes an optional value
  l  takes several values
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from tests.real.environments import library_environment, unpacked_sources  # noqa: E402

TABLE = ROOT / "plugins/plugin_utils/_engines/vllm/flags.json"
PROBE = Path(__file__).with_name("vllm_parser_probe.py")
# The numbers that vllm-ascend has images for, and 0.11.1, which brought --nnodes.
VERSIONS = (
    *("0.9.1", "0.9.2", "0.10.0", "0.10.1", "0.10.2", "0.11.0", "0.11.1", "0.12.0", "0.13.0", "0.14.0"),
    *("0.15.0", "0.16.0", "0.17.0", "0.18.0", "0.19.1", "0.20.2", "0.21.0", "0.22.1", "0.23.0"),
)


@dataclass(frozen=True)
class Flag:
    name: str
    aliases: tuple[str, ...]
    letter: str


def describe(option_strings: list[str], nargs: int | str | None) -> Flag:
    negatives = {f"--no-{option[2:]}" for option in option_strings}.intersection(option_strings)
    positives = [option for option in option_strings if option not in negatives]
    name = next(option for option in positives if option.startswith("--"))
    letter = {0: "t" if negatives else "s", None: "v", "?": "o", "+": "l", "*": "l"}[nargs]
    return Flag(name.lstrip("-"), tuple(option.lstrip("-") for option in positives if option != name), letter)


def serve_flags(version: str) -> list[Flag]:
    environment = {**os.environ, "PYTHONPATH": str(unpacked_sources("vllm", version)), "HF_HUB_OFFLINE": "1"}
    with tempfile.NamedTemporaryFile("r") as output:
        command = [str(library_environment() / "bin/python"), str(PROBE), output.name]
        probe = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if probe.returncode:
            sys.exit(f"The parser of vLLM {version} could not be built:\n{probe.stderr}")
        flags = [describe(option["names"], option["nargs"]) for option in json.load(output)]
    return [flag for flag in flags if flag.name != "help"]


def render(flags_by_version: dict[str, list[Flag]]) -> str:
    letters: dict[str, list[str]] = {}
    aliases: dict[str, str] = {}
    for column, flags in enumerate(flags_by_version.values()):
        for flag in flags:
            letters.setdefault(flag.name, ["-"] * len(flags_by_version))[column] = flag.letter
            aliases.update(dict.fromkeys(flag.aliases, flag.name))

    def block(entries: dict[str, str]) -> str:
        return json.dumps(entries, indent=2, sort_keys=True).replace("\n", "\n  ")

    return (
        "{\n"
        f'  "versions": {json.dumps(list(flags_by_version))},\n'
        f'  "flags": {block({name: "".join(row) for name, row in letters.items()})},\n'
        f'  "aliases": {block(aliases)}\n'
        "}\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--check", action="store_true", help="fail if the table is out of date, and write nothing")
    check = parser.parse_args().check
    flags_by_version = {}
    for version in VERSIONS:
        flags_by_version[version] = serve_flags(version)
        print(f"vLLM {version}: {len(flags_by_version[version])} flags", file=sys.stderr)
    table = render(flags_by_version)
    if not check:
        TABLE.write_text(table)
    elif TABLE.read_text() != table:
        sys.exit(f"{TABLE.relative_to(ROOT)} is out of date")


if __name__ == "__main__":
    main()
