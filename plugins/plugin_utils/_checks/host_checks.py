"""Compares the inventory with the hosts, and checks that a member and its image can start where it is planned."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from ...module_utils._containers.limits import sets
from ...module_utils._facts import HostFacts, Inspection, Npu
from ...module_utils._findings import Findings
from ...module_utils._npu.hardware import CHOICES, ROOT_INFO, family_of
from .._inventory import addresses
from .._inventory.hosts import INTERFACE_PLACEHOLDER, Host
from .._inventory.values import version_at_start, version_text
from .._planner.container import ESSENTIAL_PATHS, device_nodes, size_in_bytes
from .._planner.device_faults import Fault, fault_of, faulty_devices
from .._planner.plan import Member, Replica
from .._planner.planner import model_directory
from .._planner.weights_size import GIB
from .._weights.needs import awaits_weights
from .._words import device_set, listed

# With less, a container cannot even write its first logs.
_LEAST_FREE_BYTES = 64 << 20
_USUAL_IMAGE_BYTES = 20 * GIB
# The share of a host's memory that KV cache pools may take before the engines may run short.
_MOST_LENT_SHARE = 0.8
# npu-smi shows less memory than a card is sold with, so a stated size may be off by this share.
_MEMORY_TOLERANCE = 0.15
_FIRST_DRIVER_THAT_SHARES = (25, 0, 0)

_ARCHITECTURES = {"aarch64": "arm64", "x86_64": "amd64"}


def compare_with_inventory(host: Host, seen: HostFacts, findings: Findings) -> None:
    findings = findings.about(hosts=[host.name])
    if seen["npu"] is None:
        error = seen["npu_error"] or ""
        if seen["npu_smi_ran"]:
            findings.warning("host.unread_output", error, "the devices were not checked; do so by hand")
        else:
            findings.error("host.npu_smi", error, "check the Ascend driver with `npu-smi info`")
        return
    chip = seen["npu"]["devices"][0]["name"]
    if seen["npu"]["hardware"] is None and "ascend_hardware" not in host.stated:
        fix = f"only {CHOICES} are supported; if it is one of them, state ascend_hardware"
        findings.error("host.hardware", f"the chip {chip} is not known", fix)
    for variable, stated, actual in _differences(host, seen["npu"], seen):
        message = f"{variable} is {stated}, but the host has {actual}"
        findings.error("host.mismatch", message, "correct the inventory or the host; what is left out is read from it")


def _differences(host: Host, npu: Npu, seen: HostFacts) -> Iterator[tuple[str, object, object]]:
    """Yields each host variable that differs, with its value in the inventory and its value on the host."""
    stated = host.stated
    devices = {device["id"]: device for device in npu["devices"]}
    actual = {
        "ascend_hardware": npu["hardware"],
        "ascend_super_pod_id": npu["super_pod_id"],
        "ascend_interface": seen["addresses"].get(host.address),
    }
    for name, value in actual.items():
        if value and stated.get(name, value) != value:
            yield name, stated[name], value
    # A device that was taken out of service may well have vanished.
    if set(host.devices) - host.disabled != devices.keys() - host.disabled:
        yield "ascend_devices", device_set(host.devices), device_set(devices)
    if abs(stated.get("ascend_memory_gib", host.memory_gib) - host.memory_gib) > host.memory_gib * _MEMORY_TOLERANCE:
        yield "ascend_memory_gib", f"{stated['ascend_memory_gib']:g}", f"{host.memory_gib:.0f}"
    if seen["addresses"] and stated.get("ascend_address") not in (None, *seen["addresses"]):
        yield "ascend_address", host.address, listed(seen["addresses"])
    for number in sorted(devices.keys() - host.disabled):
        device, ip = devices[number], host.device_ips.get(number)
        # A missing address counts only if hccn_tool was asked and understood.
        was_read = device["ip"] or (device["link"] and not device["unread"])
        if ip and was_read and ip not in map(addresses.as_address, (device["ip"], device["ipv6"])):
            yield f"ascend_device_ips of device {number}", ip, device["ip"] or device["ipv6"] or "no address"
        if device["super_device_id"] and host.super_device_ids[number] != device["super_device_id"]:
            yield (
                f"ascend_super_device_ids of device {number}",
                host.super_device_ids[number],
                device["super_device_id"],
            )


def report_fault(fault: Fault, findings: Findings, is_needed: bool) -> None:
    """A serious fault is an error on a device that is needed. Any other fault is a warning."""
    report = findings.error if fault.is_serious and is_needed else findings.warning
    fix = fault.remedy + ("; until then, put it in ascend_devices_disabled" if fault.is_serious else "")
    report("device.health", fault.message, fix)


def name_faulty_devices(hosts: Iterable[Host], findings: Findings, needed: Collection[tuple[str, int]] = ()) -> None:
    """Reports each fault that has no finding yet. `needed` has the hosts and devices whose faults are errors.

    The operator knows of hosts in maintenance and of disabled devices, so those are passed over.
    """
    named = {(finding.message, host) for finding in findings for host in finding.hosts}
    for host in hosts:
        for device in host.npu["devices"]:
            fault = fault_of(device)
            if fault and not host.out_of_service([device["id"]]) and (fault.message, host.name) not in named:
                report_fault(fault, findings.about(hosts=[host.name]), (host.name, device["id"]) in needed)


def fix_for_faulty_place(places: Iterable[tuple[Host, Collection[int]]]) -> str | None:
    """What to do about a replica that does not serve, if one of its devices has a serious fault."""
    faulty = [
        f"device {device} of {host.name}"
        for host, devices in places
        for device in faulty_devices(host.facts)
        if device in devices
    ]
    if not faulty:
        return None
    return (
        f"it cannot start on {listed(faulty, 'or', most=3)}: mend that fault, "
        "or move the replica to free devices with `deploy.yml -e ascend_failover=true`"
    )


def check_member(replica: Replica, member: Member, seen: HostFacts, findings: Findings) -> None:
    findings = findings.about(replica.service.name, [member.host.name])
    problem = seen["models"][model_directory(member.service)]["problem"] if member.devices else None
    if problem and not awaits_weights(member):
        findings.error("model.missing", problem, "put the weights on the host, give model_source, or correct model")
    _check_paths(replica, member, seen, findings)
    _check_addresses(replica, member, seen, findings)
    for fault in filter(None, map(fault_of, member.seen_devices)):
        report_fault(fault, findings, is_needed=True)
    _check_driver(member, findings)
    if ROOT_INFO in member.launch.driver_paths and seen["fabric_version"].startswith("1."):
        message = f"{ROOT_INFO} has version {seen['fabric_version']}, which is for earlier chips; this one needs 2.0"
        findings.error("rank_table.version", message, "have the vendor's tools write it again")
    if inspection := member.host.facts["inspection"]:
        _check_space(member, inspection, findings)
        _check_image(replica, member, inspection, findings)
        if not member.container["privileged"] and not sets(member.container["extra_args"], "--security-opt=seccomp"):
            check_docker(inspection["old_docker"], findings)


def check_lent_memory(members: Iterable[Member], findings: Findings) -> None:
    """Checks that each host can spare the memory that its members lend to KV cache pools."""
    by_host: dict[str, list[Member]] = {}
    for member in (member for member in members if member.launch.lent_gib):
        by_host.setdefault(member.host.name, []).append(member)
    for host, own in by_host.items():
        inspection = own[0].host.facts["inspection"]
        lent = sum(member.launch.lent_gib for member in own)
        total = inspection["memory_bytes"] / GIB if inspection else float("inf")
        if lent <= total * _MOST_LENT_SHARE:
            continue
        for member in own:
            message = f"KV cache pools take {lent} GiB of the host's {total:.0f} GiB, and the engines need some too"
            about = findings.about(member.service.name, [host])
            report = about.error if lent > total else about.warning
            report("kv_pool.memory", message, "lower kv_pool.memory_gib")


def check_docker(old_version: str | None, findings: Findings) -> None:
    if old_version:
        message = f"Docker {old_version} keeps current images from starting threads, so those run without seccomp"
        findings.warning("host.old_docker", message, "upgrade to Docker 20.10.10, or to openEuler's 18.09.0.117")


def _check_paths(replica: Replica, member: Member, seen: HostFacts, findings: Findings) -> None:
    wanted = {
        *device_nodes(member.host, member.devices),
        *(mount.split(":")[0] for mount in member.service.container.mounts),
    }
    replaced = {mount.split(":")[1] for mount in member.service.container.mounts}
    of_driver = [
        path for path in seen["missing_driver_paths"] if path in member.launch.driver_paths and path not in replaced
    ]
    for path in [*(path for path in seen["missing_paths"] if path in wanted), *of_driver]:
        if path in member.host.family.fabric_files and replica.layout.leaves_its_host:
            fix = "have the vendor's tools write the fabric's files; this collection cannot"
            findings.error("host.path_missing", f"{path} is not on the host, and the fabric needs it", fix)
        elif path in of_driver and path not in ESSENTIAL_PATHS:
            fix = "if the host keeps it elsewhere, add it to container.mounts"
            findings.warning("host.mount_skipped", f"{path} is not on the host, so it is not mounted", fix)
        else:
            fix = "check the driver's installation, or correct container.mounts"
            findings.error("host.path_missing", f"{path} is not on the host", fix)


def _check_addresses(replica: Replica, member: Member, seen: HostFacts, findings: Findings) -> None:
    host, listen = member.host, replica.service.listen
    if not host.has_address:
        findings.refuse("host.address", "cannot tell which address of the host to use", "set ascend_address")
    elif any(INTERFACE_PLACEHOLDER in process.env.values() for process in member.launch.processes):
        findings.refuse("host.interface", f"cannot tell which interface holds {host.address}", "set ascend_interface")
    anywhere = not listen or addresses.is_wildcard(listen) or addresses.is_loopback(listen)
    if member.launch.probes and not anywhere and seen["addresses"] and listen not in seen["addresses"]:
        findings.error(
            "host.listen", f"listen is {listen}, which the host does not have", "remove listen, or use 0.0.0.0"
        )


def _check_driver(member: Member, findings: Findings) -> None:
    version = version_at_start(member.host.driver_version or "")
    if version and member.launch.advised_driver and version < member.launch.advised_driver[0]:
        advised, why = member.launch.advised_driver
        fix = f"the vendor advises {version_text(advised)} or later: {why}; driver.yml upgrades it"
        findings.warning("driver.old", f"the driver is {member.host.driver_version}", fix)
    if version and version < _FIRST_DRIVER_THAT_SHARES and member.devices and member.service.share_devices:
        fix = "the vendor asks for 25.0.RC1 or later where several processes use one device; driver.yml upgrades it"
        findings.warning("driver.old", f"the driver is {member.host.driver_version}", fix)


def _check_space(member: Member, inspection: Inspection, findings: Findings) -> None:
    pulls = not member.image_id
    for directory, free in inspection["free_bytes"].items():
        if free < _LEAST_FREE_BYTES or (pulls and free < _USUAL_IMAGE_BYTES):
            report = findings.error if free < _LEAST_FREE_BYTES else findings.warning
            need = "an engine's image takes about 20 GiB" if pulls else "a container writes logs and kernel caches"
            report("host.disk", f"{directory} has {free / GIB:.2f} GiB free, and {need}", "make room there")
    if member.service.container.shm_size and size_in_bytes(member.container["shm_size"]) > inspection["memory_bytes"]:
        has = f"{inspection['memory_bytes'] / GIB:.0f} GiB"
        message = f"container.shm_size is {member.container['shm_size']}, and the host has {has}"
        findings.warning("container.shm", message, "lower it, so that the engine cannot fill the host's memory")


def _check_image(replica: Replica, member: Member, inspection: Inspection, findings: Findings) -> None:
    name, image = member.service.image, inspection["images"].get(member.service.image)
    if image is None:
        return
    machine = _ARCHITECTURES.get(inspection["machine"], inspection["machine"])
    if image["architecture"] not in (machine, None, ""):
        message = f"{name} is built for {image['architecture']}, and the host is {machine}"
        findings.error("image.architecture", message, f"pull or save it with --platform linux/{machine}")
    found = image["found"]
    # The best evidence is what the build recorded, then the image's variable, and last its tag.
    recorded = (family_of(word.strip("_")) for word in (*found.get("chip", ()), image["soc_version"] or ""))
    built_for = next(filter(None, recorded), None) or replica.engine.hardware_in(name)
    if member.devices and built_for not in (None, member.host.hardware):
        message = f"{name} is built for {built_for}, and the host has {member.host.hardware}"
        findings.error("image.chip", message, "use the image's variant for this hardware")
    model_names = replica.engine.names_in_images(replica.layout.model)
    known_models = {_normalised(known) for known in found.get("models", ())}
    is_known = any(_normalised(model_name) in known_models for model_name in model_names)
    if "models" in found and model_names and not is_known and not member.service.setup:
        message = f"{name} does not seem to know the model {model_names[0]}"
        findings.warning("image.model", message, "use an image that is newer than the model")
    user = (member.service.container.user or "0").partition(":")[0]
    users = [entry.split(":") for entry in found.get("users", ())]
    if users and user != "0" and not any(user in (login, uid) for login, __, uid in users):
        report = findings.warning if user.isdecimal() else findings.error
        message = f"{name} has no user {user}, and engines look theirs up"
        report("image.user", message, "add it to the image, or use another")


def _normalised(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
