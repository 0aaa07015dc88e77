"""What a bug report asks of each host, and its text."""

from __future__ import annotations

import json
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..._engines import ENGINES
from ..._inventory.settings import Settings
from ..._inventory.snapshot import Snapshot, read_inventory
from ..._jobs.jobs import Decision, decide
from ..._printing import printable
from ..._registered import reason
from ..._state.observations import INSPECTED, OBSERVED, Contact, Result
from ..._words import natural_order
from .. import diagnosis
from .aliases import with_aliases
from .secrets import hidden, without_secrets

_HEADING = """# npufleet.ascend bug report, format 1
# Masked: hosts as HOSTn, other names as NAMEn, addresses as 240.x.x.x, 100::n and MACn, SERIALn, and secrets.
"""


@dataclass(frozen=True)
class Case:
    """Every step goes on when the planner raises, because that is a bug to report."""

    snapshot: Snapshot
    # By host of the play, the results of its two tasks. That of a task that did not run is empty.
    observed: Mapping[str, Result]
    collected: Mapping[str, Result]

    def orders(self) -> dict[str, Any]:
        decision, owner = self._decide("preflight", OBSERVED), self._settings().owner
        inspections = decision.outcome.inspections if isinstance(decision, Decision) else {}
        return {
            host: {"owner": owner, "has_devices": host in self.snapshot.hosts, "inspection": inspections.get(host)}
            for host, result in self.observed.items()
            if (host in self.snapshot.hosts or host in self.snapshot.gateway_hosts) and not result.get("unreachable")
        }

    def path(self) -> Path:
        return Path(self._settings().logs_dir, "bug-report.txt")

    def text(self, versions: Mapping[str, str]) -> str:
        secrets: set[str] = set()
        shared = {name: [variant["value"] for variant in found] for name, found in self.snapshot.shared.items()}
        stated: dict[str, Any] = {"hosts": self.snapshot.hosts, "gateways": self.snapshot.gateway_hosts}
        stated.update({name: values[0] if len(values) == 1 else values for name, values in shared.items()})
        hosts = sorted(self.observed, key=lambda host: (host not in self.snapshot.hosts, natural_order(host)))
        sections = [
            ("controller", "\n".join(f"{name} version: {version}" for name, version in versions.items())),
            ("findings of preflight.yml", self._findings("preflight", INSPECTED)),
            ("findings of status.yml", self._findings("status", OBSERVED)),
            ("inventory", json.dumps(hidden(stated, secrets), indent=1, ensure_ascii=False)),
            *(section for host in hosts for section in self._of_host(host)),
        ]
        body = "".join(f"\n===== {title}\n{text.rstrip()}\n" for title, text in sections)
        # Colour codes go first, since they could split a name.
        return _HEADING + with_aliases(without_secrets(printable(body), secrets), self._names())

    def _settings(self) -> Settings:
        return read_inventory(replace(self.snapshot, hosts={}), engines=()).settings

    def _decide(self, job: str, stage: str) -> Decision | str:
        try:
            contact = Contact(stage=stage)
            for host in (host for host in self.observed if host in self.snapshot.hosts):
                contact.add(host, self.observed[host], self.collected[host], {})
            return decide(job, read_inventory(self.snapshot, ENGINES), contact)
        except Exception:
            return traceback.format_exc()

    def _findings(self, job: str, stage: str) -> str:
        decision = self._decide(job, stage)
        return decision.report or "" if isinstance(decision, Decision) else decision

    def _of_host(self, host: str) -> Iterator[tuple[str, str]]:
        result = self.collected[host] or self.observed[host]
        if "evidence" in result:
            yield from ((f"{host}: {title}", text) for title, text in result["evidence"]["texts"])
            for title, log in result["evidence"]["logs"].items():
                yield f"{host}: log of {title}", "\n".join([*diagnosis.explain({host: log}), diagnosis.as_text(log)])
        elif result:
            yield f"{host}: nothing was collected", reason(result)

    def _names(self) -> list[list[str]]:
        """Of each host: the fleet's first, then the inventory's others, then those that only containers remember."""
        own = {host: result["evidence"] for host, result in self.collected.items() if "evidence" in result}
        variables = {**self.snapshot.gateway_hosts, **self.snapshot.hosts}
        groups = (self.snapshot.hosts, self.snapshot.groups.get("all", ()), *(seen["peers"] for seen in own.values()))
        return [
            [host, str(variables.get(host, {}).get("ansible_host") or ""), own.get(host, {}).get("name", "")]
            for host in dict.fromkeys(host for group in groups for host in sorted(group, key=natural_order))
        ]
