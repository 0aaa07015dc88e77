"""Checks a replica under any engine: its hosts and devices, its weights and adapters, and prefill against decode."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._facts import Weights
from ...module_utils._findings import Findings
from .._inventory import addresses
from .._inventory.image_tags import is_vendors
from .._inventory.service import Service
from .._inventory.values import version_text
from .._words import counted, id_ranges, listed
from . import wiring
from .engine import engine_of
from .layout import Layout, Slot, Split
from .model import Model

# HCCL's all-to-all, which experts on several devices need, takes at most so many 310P devices.
_MOST_ALL_TO_ALL_310P = 4
# What HCCL accepts as HCCL_CONNECT_TIMEOUT, in seconds.
_CONNECT_TIMEOUTS = range(120, 7200 + 1)


def check_hccl(layout: Layout, findings: Findings) -> None:
    # `auto` takes one device where that is enough, as the vendor's own tests do.
    if layout.per_node == 1 and layout.leader.hardware == "a3" and not layout.service.is_auto:
        message = "the replica has one device, half of an A3 card, and the vendor's guide asks for at least two"
        findings.warning("devices.topology", message, "if it fails to start, give it a whole card: tp 2")
    if layout.world < 2:
        return
    for slot in layout.slots:
        on_host = findings.about(hosts=[slot.host.name])
        seconds = layout.service.on(slot.host.name).env.get("HCCL_CONNECT_TIMEOUT")
        if seconds and not (seconds.isdecimal() and _CONNECT_TIMEOUTS[0] <= float(seconds) <= _CONNECT_TIMEOUTS[-1]):
            fix = f"use {_CONNECT_TIMEOUTS[0]} to {_CONNECT_TIMEOUTS[-1]}"
            on_host.error("value.range", f"HCCL refuses {seconds!r} as HCCL_CONNECT_TIMEOUT", fix)
        splits_a_card = len(wiring.on_whole_cards(slot.devices)) < len(slot.devices)
        if slot.host.hardware == "a2" and layout.nodes == 1:
            _check_modules(layout, slot, on_host)
        elif slot.host.hardware == "a3" and len(slot.devices) > 1 and splits_a_card:
            message = f"devices {id_ranges(slot.devices)} split a card, which the vendor's scheduler never does on A3"
            on_host.warning("devices.topology", message, "use whole cards: 0-1, 2-3 and so on")
    experts_on = layout.world if layout.sizes.get("ep") else layout.sizes.get("moe_ep", 1)
    if layout.leader.hardware == "310p" and experts_on > _MOST_ALL_TO_ALL_310P:
        message = f"experts lie on {experts_on} devices, and on 310P all-to-all ends at {_MOST_ALL_TO_ALL_310P}"
        findings.warning("devices.topology", message, "use tensor parallelism for the experts")


def _check_modules(layout: Layout, slot: Slot, findings: Findings) -> None:
    """Checks devices on a 16-device A2 server, whose two modules are wired only between equal positions."""
    uses_roce = layout.service.on(slot.host.name).env.get("HCCL_INTRA_ROCE_ENABLE") == "1"
    if wiring.crosses_modules_unevenly(slot.devices) and not uses_roce:
        report = findings.error if layout.sizes["tp"] == layout.world else findings.warning
        message = f"devices {id_ranges(slot.devices)} take different positions in the modules 0-7 and 8-15"
        fix = "stay in one module, pair 0 with 8, 1 with 9 and so on, or set env.HCCL_INTRA_ROCE_ENABLE: 1"
        report("devices.topology", message, fix)


def check_hardware(layout: Layout, findings: Findings) -> None:
    engine = engine_of(layout.service)
    for host in (slot.host for slot in layout.slots if slot.devices):
        first_release = engine.hardware.get(host.hardware)
        on_host = findings.about(hosts=[host.name])
        if first_release is None:
            message = f"nothing is published on how {engine.dialect.title} runs on Ascend {host.hardware}"
            on_host.refuse("host.hardware", message, "use an engine that has it; the README's limits name them")
        elif layout.service.on(host.name).version < first_release:
            message = f"{engine.dialect.title} runs on Ascend {host.hardware} from {version_text(first_release)}"
            on_host.error("host.hardware", message, "use a newer image")


def check_image_tags(layout: Layout, findings: Findings) -> None:
    """Checks the chip that each image's tag names. On a host that was asked, the image itself is inspected instead."""
    for host in (slot.host for slot in layout.slots if slot.devices and not slot.host.seen):
        image = layout.service.on(host.name).image
        tagged, on_host = layout.service.engine.hardware_in(image), findings.about(hosts=[host.name])
        if tagged not in (None, host.hardware):
            # Anyone may give any tag to an image of their own, and hardware that is not stated is only assumed.
            report = on_host.error if is_vendors(image) and "ascend_hardware" in host.stated else on_host.warning
            message = f"by its tag the image {image} is for {tagged}, and the hardware is {host.hardware}"
            report("image.chip", message, f"use the image's variant for {host.hardware}, or correct ascend_hardware")


def check_hosts(layout: Layout, findings: Findings) -> None:
    hosts = [slot.host for slot in layout.slots]
    families = sorted({host.hardware for host in hosts})
    if len(families) > 1:
        findings.error("replica.mixed_hardware", f"one replica spans {listed(families)}", "group like hosts together")
    if not all(host.family.works_across_hosts for host in hosts):
        findings.error("replica.310p", "310P cards cannot work across hosts", "run one replica on each host")
    for key in ("image", "model"):
        given = sorted({getattr(layout.service.on(host.name), key) for host in hosts})
        if len(given) > 1:
            message = f"host_overrides gives one replica more than one {key}: {listed(given)}"
            findings.refuse("replica.mixed_overrides", message, "override it for all hosts of the replica")
    known = [host.address for host in hosts if host.has_address]
    has_duplicates = len(set(known)) < len(known)
    mixes_ipv4_and_ipv6 = len({":" in address for address in known}) > 1
    if has_duplicates or mixes_ipv4_and_ipv6 or any(map(addresses.is_loopback, known)):
        message = f"the hosts of one replica cannot reach each other on {listed(known)}"
        findings.error("host.address", message, "give each its own ascend_address, all IPv4 or all IPv6, not loopback")


def check_split(split: Split, findings: Findings) -> None:
    layouts = split.replicas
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
    engine, newest = engine_of(layouts[0].service), max(service.version for service in split.member_services)
    engine.check_split(split, engine.findings_for(newest, findings))


def check_weights(service: Service, model: Model, findings: Findings) -> None:
    weights = model.weights
    if not weights or (not model.from_host and not weights["shards"]):  # A controller may hold only the small files.
        return
    where = service.model if model.from_host else f"model_config ({service.model_config})"
    # The controller's copy is not the copy that is served, so its faults are only warnings.
    report = findings.error if model.from_host else findings.warning
    again = "copy the weights again"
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
    # The class is written as MODULE.CLASS. With -- in front of that, it is in another repository.
    if isinstance(named, str) and "--" not in named:
        module = f"{named.partition('.')[0]}.py"
        if module not in weights["files"]:
            message = f"config.json names {module}, which {where} lacks"
            report("model.code_missing", message, "copy the Python files from the original model")


def _check_links(service: Service, weights: Weights, findings: Findings) -> None:
    mounted = [f"{mount.split(':')[1]}/" for mount in service.container.mounts]
    for directory in weights["outside_links"]:
        if not f"{directory}/".startswith(tuple(mounted)):
            message = f"files in {service.model} are links into {directory}, which the container does not have"
            findings.error("model.links", message, f"add {directory}:{directory}:ro to container.mounts")


def check_same_weights(by_host: Mapping[str, Weights], findings: Findings) -> None:
    whole = {
        host: found["fingerprint"]
        for host, found in by_host.items()
        if found and not found["missing"] and not found["damaged"]
    }
    if len(set(whole.values())) > 1:
        first, *__ = whole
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
