"""Takes all shipments of a run one round further."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Mapping
from typing import Any

from ...module_utils._findings import Finding, Findings
from .._inventory.snapshot import Inventory
from .._inventory.sources import Source
from .._registered import reason
from .._words import listed
from .origins import Say
from .rounds import Data, Shipment

# A receiver's port waits for its sender, whose turn comes later in a large round with few forks.
_PATIENCE_SECONDS, _MORE_FOR_EACH_HOST = 20, 4


def advance(state: Data, results: Mapping[str, Any], inventory: Inventory, say: Say, check_mode: bool) -> Data:
    """`state` has the `shipments`, and the `orders` that `results` answers. It is over when no order comes back."""
    findings = Findings(inventory.findings.ignored)
    shipments = [Shipment(data, _source(inventory, data), findings, say, check_mode) for data in state["shipments"]]
    for host, order in state.get("orders", {}).items():
        shipments[order["shipment"]].take(order, results[host])
    orders: dict[str, Data] = {}
    busy, sending = set[str](), set[str]()
    for index, shipment in enumerate(shipments):
        orders.update({host: dict(order, shipment=index) for host, order in shipment.orders(busy, sending).items()})
    transfers = {host: order for host, order in orders.items() if order["step"] in ("receive", "push")}
    for order in transfers.values():
        order["patience"] = _PATIENCE_SECONDS + _MORE_FOR_EACH_HOST * len(transfers)
    number = state.get("round", 0) + bool(transfers)
    if transfers:
        pairs = (f"{order.get('on', 'controller')} > {host}" for host, order in transfers.items())
        say(f"round {number}: {listed(pairs)}")
    undone = [shipment.conclude() for shipment in shipments if not orders]
    return {
        "shipments": state["shipments"],
        "orders": orders,
        "round": number,
        "findings": [*state.get("findings", ()), *(finding.as_data() for finding in findings)],
        "changed": any(undone),
    }


def order_for(state: Data, host: str) -> Data:
    order = state["orders"][host]
    manifest = state["shipments"][order["shipment"]].get("manifest") or {}
    return dict(order, manifest=manifest, wanted=order.get("wanted") or list(manifest))


def outcome_of(result: Mapping[str, Any]) -> Data:
    """Of a task, even one that did not reach its host."""
    return dict(result["outcome"] if "outcome" in result else {"problem": reason(result), "kind": "host"})


def packed(state: Data) -> str:
    """As one opaque string it is safe from Jinja, and quick for Ansible to hand to every host."""
    return base64.b64encode(zlib.compress(json.dumps(state).encode())).decode()


def unpacked(text: str) -> Data:
    return dict(json.loads(zlib.decompress(base64.b64decode(text))))


def findings_of(state: Data) -> list[Finding]:
    return [Finding(**{**data, "hosts": tuple(data["hosts"])}) for data in state["findings"]]


def _source(inventory: Inventory, shipment: Data) -> Source:
    """It is not part of the shipment, since it may hold a token."""
    whole = inventory.services[shipment["service"]]
    variants = (own for pool in (whole.pools if whole else ()) for own in (pool, *pool.overridden.values()))
    return next(
        own.model_source for own in variants if own.model_source and own.model_source.name == shipment["source"]
    )
