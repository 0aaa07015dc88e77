"""Sorts the results of the tasks that ran on the hosts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Result = Mapping[str, Any]


@dataclass
class Contact:
    """How the hosts of the play answered."""

    observations: dict[str, Result] = field(default_factory=dict)
    # By host, the reason.
    unreachable: dict[str, str] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    # By host, then image: why a pull failed.
    failed_pulls: dict[str, Mapping[str, str]] = field(default_factory=dict)
    pulled: bool = False

    def add(self, host: str, observed: Result, pulled: Result) -> None:
        """`pulled` is the result of the image module, and empty where that did not run."""
        for result in (observed, pulled):
            if result.get("unreachable"):
                self.unreachable[host] = reason(result)
                return
        if "observation" not in observed:
            self.unreadable[host] = reason(observed)
            return
        seen = observed["observation"]
        self.observations[host] = {**seen, "images": {**seen["images"], **pulled.get("ids", {})}}
        self.failed_pulls[host] = pulled.get("failures", {})
        self.pulled = self.pulled or "ids" in pulled


def reason(result: Result) -> str:
    """Why a task failed, in a line. With -vvv, ssh's own chatter comes before the cause."""
    said = "\n".join(str(result.get(key) or "") for key in ("msg", "module_stdout", "module_stderr"))
    lines = [line.strip() for line in said.splitlines() if line.strip() and not line.startswith(("debug", "OpenSSH"))]
    return " ".join(dict.fromkeys([*lines[:1], *lines[-2:]]))[:600] or "no reason was given"
