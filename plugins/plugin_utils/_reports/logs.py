"""The result of logs.yml: a file for each member, and each replica's first cause."""

from __future__ import annotations

import os
from collections.abc import Mapping
from urllib.parse import quote

from ...module_utils._messages import Logs
from .._checks import diagnosis
from .._printing import printable
from .files import write_output


def save(by_host: Mapping[str, Mapping[str, Logs]], directory: str) -> tuple[str, str]:
    """Takes each host's logs by replica. Returns the text to show, and what went wrong, if anything."""
    by_replica: dict[str, dict[str, Logs]] = {}
    directory, problem = os.path.abspath(os.path.expanduser(directory)), ""
    for host, logs in by_host.items():
        for replica, log in logs.items():
            by_replica.setdefault(replica, {})[host] = log
            path = os.path.join(directory, quote(replica, safe=""), f"{quote(host, safe='')}.log")
            text = printable(diagnosis.as_text(log))
            problem = write_output("to ascend_logs_dir", path, text, private=True) or problem
    lines = []
    for replica, members in sorted(by_replica.items()):
        explanation = diagnosis.explain(members)
        lines += [f"{replica}:" if explanation else f"{replica}: no error in its logs", *explanation]
        lines += diagnosis.last_lines(members) if explanation or any(log["died"] for log in members.values()) else []
    return "\n".join([*lines, *(() if problem else ("", f"The logs are in {directory}"))]), problem
