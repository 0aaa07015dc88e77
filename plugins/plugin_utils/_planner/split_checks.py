"""What holds between prefill and decode with any engine, and then the engine's own rules."""

from __future__ import annotations

from ...module_utils._findings import Findings
from .._inventory import addresses
from .._words import listed
from .engine import engine_of
from .layout import Split


def check(split: Split, findings: Findings) -> None:
    layouts = [*split.prefill, *split.decode]
    slots = [slot for layout in (*layouts, *split.router) for slot in layout.slots]
    if len({slot.host.name for slot in slots}) > 1:
        listeners = [*(slot.host.address for slot in slots), *(layout.service.listen or "" for layout in layouts)]
        if any(map(addresses.is_loopback, listeners)):
            message = "the router, prefill and decode cannot reach each other on loopback"
            findings.error("host.address", message, "remove listen, and give each host its own ascend_address")
    prefill, decode = split.prefill[0].model, split.decode[0].model
    shapes = {"layers": (prefill.layers, decode.layers), "KV heads": (prefill.kv_heads, decode.kv_heads)}
    differences = [
        f"{ours} and {theirs} {what}" for what, (ours, theirs) in shapes.items() if ours and theirs and ours != theirs
    ]
    if differences:
        message = f"the models of prefill and decode have {listed(differences)}, so their KV caches differ"
        findings.error("split.model", message, "serve one model on both sides")
    engine_of(layouts[0].service).check_split(split, findings)
