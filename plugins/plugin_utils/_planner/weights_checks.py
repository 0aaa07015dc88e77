"""Checks that a service's weights and LoRA adapters are complete, whichever engine is to load them."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._facts import Weights
from ...module_utils._findings import Findings
from .._inventory.service import Service
from .._words import counted, listed
from .layout import Layout
from .model import Model


def check_files(service: Service, model: Model, findings: Findings) -> None:
    weights = model.weights
    if not weights or (not model.from_host and not weights["shards"]):  # A controller may hold only the small files.
        return
    where = service.model if model.from_host else f"model_config ({service.model_config})"
    # The controller's copy is not the one that is served, so its faults are only warnings.
    report, again = (findings.error if model.from_host else findings.warning), "copy the weights again"
    if weights["missing"]:
        message = f"{where} lacks {counted(len(weights['missing']), 'shard')}: {listed(weights['missing'], most=3)}"
        report("model.shard_missing", message, again)
    elif not weights["shards"] and not weights["presharded"] and service.options.get("load-format") != "dummy":
        report("model.shard_missing", f"{where} holds no weights", again)
    for name, problem in list(weights["damaged"].items())[:3]:
        report("model.shard_damaged", f"{where}/{name} is damaged: {problem}", again)
    if weights["absent_tensors"]:
        message = f"the index of {where} names tensors that their shards lack, such as {weights['absent_tensors'][0]}"
        findings.warning("model.index", message, "the shards may be of different exports; copy them again")
    if model.from_host:
        _check_links(service, weights, findings)
    classes = model.config.get("auto_map") if service.options.get("trust-remote-code") else None
    named = classes.get("AutoConfig") if isinstance(classes, dict) else None
    if isinstance(named, str) and "--" not in named and f"{named.partition('.')[0]}.py" not in weights["files"]:
        message = f"config.json names {named.partition('.')[0]}.py, which {where} lacks"
        report("model.code_missing", message, "copy the Python files from the original model")


def _check_links(service: Service, weights: Weights, findings: Findings) -> None:
    mounted = [f"{mount.split(':')[1]}/" for mount in service.container.mounts]
    for directory in weights["outside_links"]:
        if not f"{directory}/".startswith(tuple(mounted)):
            message = f"files in {service.model} are links into {directory}, which the container does not have"
            findings.error("model.links", message, f"add {directory}:{directory}:ro to container.mounts")


def check_alike(by_host: Mapping[str, Weights], findings: Findings) -> None:
    whole = {
        host: found["fingerprint"]
        for host, found in by_host.items()
        if found and not found["missing"] and not found["damaged"]
    }
    if len(set(whole.values())) > 1:
        first, *_ = whole
        others = [host for host, fingerprint in whole.items() if fingerprint != whole[first]]
        message = f"the weights or config.json on {listed(others)} differ from those on {first}"
        findings.about(hosts=[first, *others]).error("model.differs", message, "copy one host's weights to the others")


def check_adapters(layout: Layout, findings: Findings) -> None:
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
