"""The job of logs.yml, once the hosts have answered: the files to keep, and each replica's first cause."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from .._printing import printable
from .._registered import reason
from .._state.observations import Result
from . import diagnosis


class LogReport(NamedTuple):
    # By path under the logs directory.
    files: dict[str, str]
    text: str
    problems: list[str]


def by_replica(results: Mapping[str, Result]) -> dict[str, dict[str, Any]]:
    logs: dict[str, dict[str, Any]] = {}
    for host, result in results.items():
        for replica, log in result.get("logs", {}).items():
            logs.setdefault(replica, {})[host] = log
    return logs


def _files(logs: Mapping[str, diagnosis.Logs]) -> dict[str, str]:
    return {
        f"{quote(replica, safe='')}/{quote(host, safe='')}.log": printable(diagnosis.as_text(log))
        for replica, by_host in logs.items()
        for host, log in by_host.items()
    }


def report(results: Mapping[str, Result]) -> LogReport:
    logs, lines = by_replica(results), []
    for replica, by_host in sorted(logs.items()):
        explanation = diagnosis.explain(by_host)
        lines += [f"{replica}:" if explanation else f"{replica}: no error in its logs", *explanation]
        lines += diagnosis.last_lines(by_host) if explanation or any(log["died"] for log in by_host.values()) else []
    problems = [f"{host}: {reason(result)}" for host, result in results.items() if result.get("problems", True)]
    return LogReport(_files(logs), printable("\n".join(lines)), problems)
