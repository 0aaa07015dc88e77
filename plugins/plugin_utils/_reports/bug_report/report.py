"""The text of a bug report."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping

from ....module_utils._host.evidence import Evidence
from ..._checks import diagnosis
from ..._inventory.snapshot import Snapshot
from ..._printing import printable
from ..._state.calls import NoAnswer
from ..._words import natural_order
from .aliases import with_aliases
from .secrets import hidden, without_secrets

_HEADING = """# npufleet.ascend bug report, format 1
# Masked: hosts as HOSTn, other names as NAMEn, addresses as 240.x.x.x, 100::n and MACn, SERIALn, and secrets.
"""


def masked_text(snapshot: Snapshot, leading: Mapping[str, str], collected: Mapping[str, Evidence | NoAnswer]) -> str:
    """`leading` has the first sections by title. The inventory follows, and then what was collected on each host."""
    secrets: set[str] = set()
    shared = {name: [variant["value"] for variant in found] for name, found in snapshot.shared.items()}
    stated: dict[str, object] = {"hosts": snapshot.hosts, "gateways": snapshot.gateway_hosts}
    stated.update({name: values[0] if len(values) == 1 else values for name, values in shared.items()})
    hosts = sorted(collected, key=lambda host: (host not in snapshot.hosts, natural_order(host)))
    sections = [
        *leading.items(),
        ("inventory", json.dumps(hidden(stated, secrets), indent=1, ensure_ascii=False)),
        *(section for host in hosts for section in _of_host(host, collected[host])),
    ]
    body = "".join(f"\n===== {title}\n{text.rstrip()}\n" for title, text in sections)
    # Colour codes go first, since they could split a name.
    return _HEADING + with_aliases(without_secrets(printable(body), secrets), _names(snapshot, collected))


def _of_host(host: str, found: Evidence | NoAnswer) -> Iterator[tuple[str, str]]:
    if isinstance(found, NoAnswer):
        yield f"{host}: nothing was collected", found.reason
        return
    yield from ((f"{host}: {title}", text) for title, text in found["texts"].items())
    for title, log in found["logs"].items():
        yield f"{host}: log of {title}", "\n".join([*diagnosis.explain({host: log}), diagnosis.as_text(log)])


def _names(snapshot: Snapshot, collected: Mapping[str, Evidence | NoAnswer]) -> list[list[str]]:
    """All names of each host: the fleet's first, then the inventory's others, then those that only containers have."""
    own = {host: found for host, found in collected.items() if not isinstance(found, NoAnswer)}
    variables = {**snapshot.gateway_hosts, **snapshot.hosts}
    groups = (snapshot.hosts, snapshot.groups.get("all", ()), *(found["peers"] for found in own.values()))
    return [
        [host, str(variables.get(host, {}).get("ansible_host") or ""), own[host]["name"] if host in own else ""]
        for host in dict.fromkeys(host for group in groups for host in sorted(group, key=natural_order))
    ]
