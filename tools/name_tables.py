"""Regenerates an engine's table of the names that each release accepts, from the source in the official packages.

Usage: .venv/bin/python -m tools.name_tables {vllm,sglang} [--check]

Within a kind, names are grouped by the releases that have them: one x or - for each version. A kind is a flag, a
setting within a flag's JSON, or with a dot at its end the keys of that JSON. A release that has no name of a kind
takes any. "lacking" lists what one build of a version, such as a release candidate, does not have.
"""

from __future__ import annotations

import argparse
import json
import re
import sys
from collections import defaultdict
from collections.abc import Sequence

from . import vllm_names
from .flag_tables import ROOT, VERSIONS, server_flags
from .python_source import Names


def _sglang_choices(versions: Sequence[str]) -> dict[str, Names]:
    """SGLang's parser lists the choices of its flags itself."""
    judged_elsewhere = re.compile("dtype|device")
    flags = {v: [f for f in server_flags("sglang", v) if not judged_elsewhere.fullmatch(f.name)] for v in versions}
    return {v: {flag.name: set(flag.choices) for flag in flags[v] if flag.choices} for v in versions}


READERS = {"vllm": vllm_names.read, "sglang": _sglang_choices}


def render(releases: dict[str, Names], builds: dict[str, Names]) -> str:
    kinds: dict[str, dict[str, str]] = {}
    for kind in sorted({kind for names in releases.values() for kind in names}):
        groups = defaultdict(list)
        for name in sorted(set().union(*(names.get(kind, ()) for names in releases.values())) - {""}):
            groups["".join("x" if name in names.get(kind, ()) else "-" for names in releases.values())].append(name)
        kinds[kind] = {marks: " ".join(groups[marks]) for marks in sorted(groups, reverse=True)}
    missing = {build: {kind: " ".join(sorted(found)) for kind, found in builds[build].items()} for build in builds}
    names, lacking = (json.dumps(block, indent=2).replace("\n", "\n  ") for block in (kinds, missing))
    return f'{{\n  "versions": {json.dumps(list(releases))},\n  "names": {names},\n  "lacking": {lacking}\n}}\n'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("engine", choices=READERS)
    parser.add_argument("--check", action="store_true", help="fail if the table is out of date, and write nothing")
    given = parser.parse_args()
    path = ROOT / f"plugins/plugin_utils/_engines/{given.engine}/names.json"
    builds = vllm_names.lacking_in_builds() if given.engine == "vllm" else {}
    table = render(READERS[given.engine](VERSIONS[given.engine]), builds)
    if not given.check:
        path.write_text(table)
    elif path.read_text() != table:
        sys.exit(f"{path.relative_to(ROOT)} is out of date")


if __name__ == "__main__":
    main()
