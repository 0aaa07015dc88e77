"""The job of history.yml: each service's past deployments."""

from __future__ import annotations

import json

from ...module_utils._formats import Deployment
from .._printing import columns
from .._state.situation import Situation
from .._words import listed
from .work import Work

FORMAT = 1
_IN_THE_FILE = ("number", "time", "user", "job", "commit", "image", "changes", "outcome")


def decide(situation: Situation) -> Work:
    situation.refuse_unknown_names()
    work, names = Work(), {*situation.plan.inventory.services, *situation.fleet.services}
    chosen = {name: situation.history.of(name) for name in sorted(filter(situation.scope.includes, names))}
    for name, deployments in chosen.items():
        rows = [["#", "OUTCOME", "TIME", "BY", "IMAGE", "CHANGES"], *map(_row, deployments)]
        work.remarks.sections[f"History of {name}:"] = columns(rows, indent=2) if deployments else ["  none"]
    situation.warn_of_pins()
    services = {name: [{key: dict(one)[key] for key in _IN_THE_FILE} for one in own] for name, own in chosen.items()}
    work.history_file = json.dumps({"format": FORMAT, "services": services}, indent=1) + "\n"
    return work


def _row(one: Deployment) -> list[str]:
    by = [
        one["user"],
        one["job"] and f"AWX job {one['job']}",
        one["commit"] and f"commit {one['commit'][:7]}{one['commit'][40:]}",
    ]
    return [
        str(one["number"]),
        one["outcome"],
        one["time"],
        ", ".join(filter(None, by)),
        one["image"],
        listed(one["changes"], most=4),
    ]
