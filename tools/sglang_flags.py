"""Regenerates the table of SGLang's server flags by version, from the parser in each official wheel.

Usage: .venv/bin/python -m tools.sglang_flags

Every spelling is a flag of its own, with one letter per version: - absent, s a switch, v one value, o an optional
value, l several values.
"""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from pathlib import Path

from tests.real.environments import sglang_python, unpacked_sources

ROOT = Path(__file__).resolve().parent.parent
TABLE = ROOT / "plugins/plugin_utils/_engines/sglang/flags.json"
VERSIONS = ("0.5.6", "0.5.10", "0.5.14", "0.5.18", "0.5.23", "1.0.1")
LETTERS = {0: "s", None: "v", 1: "v", "?": "o"}


def server_flags(version: str) -> dict[str, str]:
    environment = {**os.environ, "PYTHONPATH": str(unpacked_sources("sglang", version)), "HF_HUB_OFFLINE": "1"}
    with tempfile.NamedTemporaryFile("r") as output:
        probe = [str(sglang_python()), "-m", "tools.sglang_parser_probe", output.name]
        subprocess.run(probe, env=environment, cwd=ROOT, check=True)
        counts = json.load(output)
    return {name[2:]: LETTERS.get(count, "l") for name, count in counts.items() if name not in ("-h", "--help")}


if __name__ == "__main__":
    columns = [server_flags(version) for version in VERSIONS]
    rows = {name: "".join(column.get(name, "-") for column in columns) for name in sorted(set().union(*columns))}
    TABLE.write_text(json.dumps({"versions": VERSIONS, "flags": rows}, indent=2) + "\n")
