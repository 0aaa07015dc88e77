"""Whether a service's LoRA adapters are on its hosts, and were made for its model."""

from __future__ import annotations

from ...module_utils._findings import Findings
from .layout import Layout


def check(layout: Layout, findings: Findings) -> None:
    service = layout.service
    if service.served_name in service.loras:
        message = f"the adapter {service.served_name} has the name of the model itself"
        findings.error("lora.name", message, "rename it, or set served_name")
    for slot in layout.slots:
        seen, on_host = slot.host.facts["adapters"], findings.about(hosts=[slot.host.name])
        for name, adapter in ((name, seen[path]) for name, path in service.loras.items() if path in seen):
            if adapter["problem"]:
                on_host.error("lora.missing", f"{name}: {adapter['problem']}", "copy the whole adapter to the host")
            hidden = layout.model.size("hidden_size")
            if hidden and adapter["width"] not in (None, hidden):
                message = f"{name} was made for a hidden size of {adapter['width']}, and the model has {hidden}"
                on_host.error("lora.model", message, "use an adapter that was trained on this model")
