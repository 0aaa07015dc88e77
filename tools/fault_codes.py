"""Writes the table of the devices' fault codes: python tools/fault_codes.py CHECKOUT_OF_MIND_CLUSTER

The levels are those of MindCluster's device plugin. The part and the kind of event come from its fault diagnosis,
which knows fewer codes. Ascend/mind-cluster is Huawei's, under the Apache License 2.0.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
from pathlib import Path

COMMIT = "22bb3d987bc0208c3eb7395e222b661276133c58"
LEVELS_FILE = "component/ascend-device-plugin/build/faultCode.json"
CAUSES_FILE = "component/ascend-faultdiag/src/ascend_fd/configuration/kg-config.json"
TABLE = Path(__file__).parents[1] / "plugins/plugin_utils/_planner/fault_codes.json"

# The vendor's lists, from the mildest to the worst, with our name for each. A code in two lists has the worse level.
LEVELS = {
    "NotHandleFaultCodes": "harmless",
    "SubHealthFaultCodes": "degraded",
    "RestartRequestCodes": "passing",
    "RestartBusinessCodes": "passing",
    "FreeRestartNPUCodes": "reset",
    "RestartNPUCodes": "reset",
    "PreSeparateNPUCodes": "avoid",
    "SeparateNPUCodes": "repair",
}
# The first pattern that matches the vendor's cause gives the kind of event.
EVENTS = {
    "isolation (lines|addresses)": "many rows were retired after errors",
    "single-bit": "a single-bit error",
    "multi-bit ECC|2-bit ECC|uncorrectable|UCE": "a memory error that could not be corrected",
    "heartbeat": "no heartbeat",
    "temperature": "too hot",
    "overcurrent|current detection|voltage|pmbus": "a fault of the power supply",
    "up ?(>|to) ?down": "the link went down",
    "lane": "some lanes do not work",
    "parity|check error|verif": "data failed its check",
    r"\bbus\b": "a bus error",
    "time[sd]? ?out": "a timeout",
    "configuration": "a wrong internal setting",
    "input error": "bad input from another part",
    "reset fail": "a reset failed",
    "release": "resources were not freed",
    "deadlock|suspension": "a queue is stuck",
    "memory usage": "short of memory",
    "precision|anomalies": "computed results are in doubt",
    "startup completed": "it has just started",
    "": "a fault",
}


def table(checkout: str) -> dict[str, list[str]]:
    """By code: its level, and then its part and event if the vendor names them."""
    lists = json.loads(_read(checkout, LEVELS_FILE))
    if lists.keys() != LEVELS.keys():
        raise SystemExit(f"{LEVELS_FILE} has other lists than LEVELS: {sorted(lists.keys() ^ LEVELS.keys())}")
    # Entries of nine digits are not codes of a chip: the plugin makes them up for events of its own.
    rows = {code.upper(): [level] for name, level in LEVELS.items() for code in lists[name] if len(code) == 8}
    for name, rule in json.loads(_read(checkout, CAUSES_FILE))["knowledge-repository"].items():
        code, about = name.removeprefix("0x").upper(), rule["attribute"]
        if code in rows:
            event = next(event for pattern, event in EVENTS.items() if re.search(pattern, about["cause_en"], re.I))
            rows[code] += [about["module"], event]
    return dict(sorted(rows.items()))


def _read(checkout: str, path: str) -> str:
    return subprocess.check_output(["git", "-C", checkout, "show", f"{COMMIT}:{path}"], encoding="utf-8")


if __name__ == "__main__":
    lines = ",\n".join(f"{json.dumps(code)}: {json.dumps(row)}" for code, row in table(sys.argv[1]).items())
    TABLE.write_text(f'{{"source": "Ascend/mind-cluster@{COMMIT[:8]}", "codes": {{\n{lines}\n}}}}\n', encoding="utf-8")
