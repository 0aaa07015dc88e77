"""Reads what a host knows of its own health, and pings from its devices. Nothing here changes the host."""

from __future__ import annotations

import platform
import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from glob import glob
from pathlib import Path

from .._facts import Device
from . import driver
from .device_network import observe_devices
from .hardware import FAMILIES, has_ports
from .hccn import QUOTED_CHARACTERS, Tool
from .messages import ChipHealth, DevicePing, HostHealth, PcieLink, PingAnswer, PortHealth
from .npu_smi import parse_fields

# The vendor counts a link's failures over this time.
FLAP_HOURS = 24
_BAD_PACKET_COUNTERS = ("roce_rx_err_pkt_num", "roce_tx_err_pkt_num")
# The least time between the two readings of those counters. Reading the rest of a host usually takes longer.
_COUNTING_SECONDS = 2
_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NOT_SUPPORTED = re.compile(r"does not support|not supported on", re.IGNORECASE)
_TIME = r"\w{3} \w{3} +\d+ \d\d:\d\d:\d\d \d{4}"
# The settings that the engines' tuning guides name, with the files that hold them.
_SETTING_FILES = {
    "the CPU governor": "/sys/devices/system/cpu/cpufreq/policy*/scaling_governor",
    "transparent huge pages": "/sys/kernel/mm/transparent_hugepage/enabled",
    "vm.swappiness": "/proc/sys/vm/swappiness",
    "kernel.numa_balancing": "/proc/sys/kernel/numa_balancing",
    "kernel.sched_migration_cost_ns": "/proc/sys/kernel/sched_migration_cost_ns",
}


def read_health() -> HostHealth:
    seen = observe_devices({"discovering": True}, check_mode=True)
    devices, hardware = seen["npu"]["devices"], seen["npu"]["hardware"]
    has_hccs = hardware is not None and FAMILIES[hardware].has_hccs
    tool = Tool(driver.driver_prefix())
    # hccn_tool takes one call at a time, but npu-smi can be asked meanwhile.
    with ThreadPoolExecutor(1) as pool:
        chips = pool.submit(lambda: {str(device["id"]): _chip(device, has_hccs) for device in devices})
        ports = _ports(tool, [device["id"] for device in devices]) if has_ports(hardware) else {}
        return {"seen": seen, "chips": chips.result(), "ports": ports, "settings": _settings()}


def ping(pings: list[DevicePing]) -> list[PingAnswer]:
    """Each device tries its addresses in turn, until one answers."""
    tool = Tool(driver.driver_prefix())
    answers: list[PingAnswer] = []
    for order in pings:
        for address in order["addresses"]:
            reached, said = tool.ping(order["device"], address)
            answers.append({"device": order["device"], "address": address, "reached": reached, "said": said})
            if reached is not False:
                break
    return answers


def parse_memory_errors(text: str) -> dict[str, int] | None:
    """The counts of double-bit errors in `npu-smi info -t ecc`, over HBM and DDR. Single-bit errors are corrected."""
    counts: dict[str, int] = {}
    for name, value in parse_fields(text).items():
        kind = re.fullmatch(r"(?:HBM |DDR )?Double[ -]bit (.+)", name, re.IGNORECASE)
        if kind and value.isdecimal():
            counts[kind.group(1)] = counts.get(kind.group(1), 0) + int(value)
    return counts if "Error Count" in counts else None


def parse_link_failures(text: str) -> int | None:
    """How often `hccn_tool -link_stat` shows the link going down within FLAP_HOURS, by the device's own clock."""
    now = re.search(rf"current time\s*:\s*({_TIME})", text)
    failures = re.findall(rf"({_TIME})\s+LINK DOWN", text)
    if not now or "link change records" not in text or len(failures) != text.count("LINK DOWN"):
        return None
    try:
        since = _as_time(now.group(1)) - timedelta(hours=FLAP_HOURS)
        return sum(_as_time(failure) >= since for failure in failures)
    except ValueError:
        return None


def parse_optics(text: str) -> dict[str, float] | None:
    """The figures of `hccn_tool -optical`, by the tool's names. A copper cable and an empty port have none."""
    fields = parse_fields(text)
    figures = {name: re.fullmatch(r"(-?\d+(?:\.\d+)?) ?(mW|mA|dB|C|nm)", value) for name, value in fields.items()}
    found = {name: float(figure.group(1)) for name, figure in figures.items() if figure}
    if "Rx Power0" in found:
        return found
    return {} if fields.get("present") == "not present" or fields.get("Rx Power") == "NA" else None


def parse_bad_packets(text: str) -> int | None:
    """The RoCE packets with errors that `hccn_tool -stat` has counted, in both directions."""
    fields = parse_fields(text)
    counts = [fields.get(name, "") for name in _BAD_PACKET_COUNTERS]
    return sum(map(int, counts)) if all(map(str.isdecimal, counts)) else None


def read_pcie_link(bus_address: str) -> PcieLink | None:
    """The widths that lspci shows as LnkSta and LnkCap. None where the kernel does not tell them."""
    directory = _PCI_DEVICES / bus_address.lower()
    lanes, most_lanes = (_first_line(str(directory / name)) for name in ("current_link_width", "max_link_width"))
    is_known = lanes.isdecimal() and most_lanes.isdecimal() and int(lanes) > 0
    return {"lanes": int(lanes), "most_lanes": int(most_lanes)} if is_known else None


def _as_time(text: str) -> datetime:
    return datetime.strptime(text, "%a %b %d %H:%M:%S %Y")


def _chip(device: Device, has_hccs: bool) -> ChipHealth:
    card, chip = f"-i {device['card']}", f"-c {device['chip']}"
    ecc, hccs = driver.query(device, "ecc"), driver.query(device, "hccs") if has_hccs else None
    board = driver.describe_board(device["card"])
    board_fields = {name: value for name, value in parse_fields(board).items() if value != "NA"}
    health: ChipHealth = {
        "memory_errors": parse_memory_errors(ecc),
        "is_hccs_well": {"OK": True, "NOK": False}.get(parse_fields(hccs or "").get("hccs health status", "")),
        "firmware": board_fields.get("Firmware Version"),
        "running_driver": board_fields.get("Software Version"),
        "compatibility": board_fields.get("Compatibility"),
        "pcie": read_pcie_link(board_fields["PCIe Bus Info"]) if "PCIe Bus Info" in board_fields else None,
        "unread": {},
    }
    if health["memory_errors"] is None:
        health["unread"]["memory errors"] = _quoted(f"npu-smi info -t ecc {card} {chip}", ecc)
    if hccs is not None and health["is_hccs_well"] is None and not _NOT_SUPPORTED.search(hccs):
        health["unread"]["HCCS"] = _quoted(f"npu-smi info -t hccs {card} {chip}", hccs)
    if health["firmware"] is None:
        health["unread"]["firmware"] = _quoted(f"npu-smi info -t board {card}", board)
    return health


def _ports(tool: Tool, devices: list[int]) -> dict[str, PortHealth]:
    """Bad packets from long ago say nothing about a link today, so their counters are read twice."""
    earlier = {device: tool.query(device, "-stat") for device in devices}
    earliest_end = time.monotonic() + _COUNTING_SECONDS
    ports = {device: _port(tool, device) for device in devices}
    time.sleep(max(earliest_end - time.monotonic(), 0))
    for device, port in ports.items():
        later = tool.query(device, "-stat")
        before, after = parse_bad_packets(earlier[device]), parse_bad_packets(later)
        if before is None or after is None:
            said = earlier[device] if before is None else later
            port["unread"]["bad packets"] = _quoted(f"hccn_tool -i {device} -stat -g", said)
        else:
            # Somebody may have cleared the counters meanwhile.
            port["new_bad_packets"] = max(after - before, 0)
    return {str(device): port for device, port in ports.items()}


def _port(tool: Tool, device: int) -> PortHealth:
    history, optics, speed = (tool.query(device, subject) for subject in ("-link_stat", "-optical", "-speed"))
    megabits = re.search(r"Speed: *(\d+) Mb/s", speed)
    health: PortHealth = {
        "failures": parse_link_failures(history),
        "optics": {} if _NOT_SUPPORTED.search(optics) else parse_optics(optics),
        "megabits": int(megabits.group(1)) if megabits else None,
        "new_bad_packets": None,
        "unread": {},
    }
    if health["failures"] is None:
        health["unread"]["flaps"] = _quoted(f"hccn_tool -i {device} -link_stat -g", history)
    if health["optics"] is None:
        health["unread"]["optics"] = _quoted(f"hccn_tool -i {device} -optical -g", optics)
    if not megabits and "Unknown" not in speed:
        health["unread"]["link speed"] = _quoted(f"hccn_tool -i {device} -speed -g", speed)
    return health


def _quoted(command: str, said: str) -> str:
    return f"`{command}` said {said[:QUOTED_CHARACTERS]!r}"


def _settings() -> dict[str, str]:
    """A setting that this kernel does not have is left out."""
    settings = {"the kernel": platform.release()}
    for name, pattern in _SETTING_FILES.items():
        # A file that lists its choices has the present choice in brackets.
        values = {re.sub(r".*\[(\w+)\].*", r"\1", _first_line(path)) for path in glob(pattern)} - {""}
        if values:
            settings[name] = " and ".join(sorted(values))
    programs = {_first_line(path) for path in glob("/proc/[0-9]*/comm")}
    return {**settings, "irqbalance": "on" if "irqbalance" in programs else "off"}


def _first_line(path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8", errors="replace").partition("\n")[0]
    except OSError:  # A process has ended, or a CPU is offline.
        return ""
