"""The stand-in for npu-smi. Like the real one, it prints its failures on stdout."""

from __future__ import annotations

import os
import sys

from . import npu_smi_table
from .driver import Device, Driver, is_administrator
from .occupancy import Occupancy

USAGE = "Usage: npu-smi info <watch|proc|-h|-m|-l|-t type> [Options...]"
NO_DRIVER_LOG = "DrvMngGetConsoleLogLevel failed. (g_conLogLevel=3)"
PCI_DEVICE_ID = {"a2": "0xD802", "a3": "0xD803", "310p": "0xD500", "950": "0xD806"}
BAD_USAGE = 215

Fields = list[tuple[str, object]]


class Refusal(Exception):
    def __init__(self, message: str, code: int = BAD_USAGE) -> None:
        super().__init__(message)
        self.code = code


def main() -> int:
    try:
        print(_answer(_open_driver(), sys.argv[1:]))
    except Refusal as refusal:
        print(refusal)
        return refusal.code
    return 0


def _open_driver() -> Driver:
    driver = Driver.load()
    devices = driver.mapped_devices()
    if not driver.version or not devices or not os.access("/dev/davinci_manager", os.R_OK | os.W_OK):
        raise Refusal(f"{NO_DRIVER_LOG}\ndcmi module initialize failed. ret is -8005", 187)
    if not is_administrator() and any(
        device.foreign_pid or Occupancy(device.id).is_closed_to_this_container() for device in devices
    ):
        raise Refusal(f"{NO_DRIVER_LOG}\ndcmi model initialized failed, because the device is used. ret is -8020", 172)
    return driver


def _answer(driver: Driver, arguments: list[str]) -> str:
    if arguments == ["-v"]:
        return f"npu-smi version: {driver.version}"
    if arguments == ["info"]:
        return npu_smi_table.Table(driver).render()
    if arguments == ["info", "-m"]:
        return _mapping(driver)
    if arguments == ["info", "-l"]:
        return _card_list(driver)
    options = dict(zip(arguments[1::2], arguments[2::2]))
    well_formed = arguments[:1] == ["info"] and len(arguments) % 2 and set(options) <= {"-t", "-i", "-c", "-p"}
    if not well_formed or options.get("-t") not in QUERIES:
        raise Refusal(f"Error parameter of -t\n{USAGE}")
    return _format(QUERIES[options["-t"]](driver, options))


def _format(fields: Fields) -> str:
    return "\n".join(f"\t{name:<31}: {value}" if name else "" for name, value in fields)


def _cards(driver: Driver) -> dict[int, list[Device]]:
    cards: dict[int, list[Device]] = {}
    for device in driver.mapped_devices():
        cards.setdefault(driver.card_and_chip(device)[0], []).append(device)
    return cards


def _mapping(driver: Driver) -> str:
    name = "Ascend910" if driver.hardware == "a3" else f"Ascend {npu_smi_table.CHIP_NAME[driver.hardware]}"
    logical = driver.mapped_devices()
    rows: list[list[object]] = [["NPU ID", "Chip ID", "Chip Logic ID", "Chip Phy-ID", "Chip Name"]]
    for card, devices in _cards(driver).items():
        rows += [[card, driver.card_and_chip(each)[1], logical.index(each), each.id, name] for each in devices]
        rows.append([card, driver.chips_per_card, "-", "-", "Mcu"])
    if driver.hardware != "a3":
        rows = [row[:3] + row[4:] for row in rows]
    return "\n".join("\t" + "".join(f"{cell!s:<31}" for cell in row).rstrip() for row in rows)


def _card_list(driver: Driver) -> str:
    cards = _cards(driver)
    fields: Fields = [("Total Count", len(cards))]
    for card, devices in cards.items():
        fields += [("", ""), ("NPU ID", card), ("Chip Count", len(devices))]
    return _format(fields)


def _chosen(driver: Driver, options: dict[str, str]) -> list[Device]:
    """The chips of card `-i`, or just its chip `-c`."""
    devices = {str(card): devices for card, devices in _cards(driver).items()}.get(options.get("-i", ""))
    if devices is None:
        raise Refusal(f"Invalid card id.\nError parameter of -i\n{USAGE}")
    if "-c" in options:
        devices = [device for device in devices if str(driver.card_and_chip(device)[1]) == options["-c"]]
    if not devices:
        raise Refusal(f"Invalid chip id.\nError parameter of -c\n{USAGE}")
    return devices


def _per_chip(driver: Driver, options: dict[str, str], blocks: dict[Device, Fields]) -> Fields:
    if "-c" in options:
        return next(iter(blocks.values()))
    fields: Fields = [("NPU ID", options["-i"]), ("Chip Count", len(blocks))]
    for device, block in blocks.items():
        fields += [("", ""), *block, ("Chip ID", driver.card_and_chip(device)[1])]
    return fields


def _health(driver: Driver, options: dict[str, str]) -> Fields:
    def block(device: Device) -> Fields:
        if "-c" not in options:
            return [("Health", device.health)]
        code, text = ("NA", "NA") if device.health == "OK" else ("80E01801", "multi-bit ECC error in device memory")
        return [("Health Status", device.health), ("Error Code", code), ("Error Information", text)]

    return _per_chip(driver, options, {device: block(device) for device in _chosen(driver, options)})


def _ecc(driver: Driver, options: dict[str, str]) -> Fields:
    def block(device: Device) -> Fields:
        memory, errors = "DDR" if driver.hardware == "310p" else "HBM", device.double_bit_errors
        counts = {"Error Count": errors, "Aggregate Total Err Cnt": errors, "Isolated Pages Count": 0}
        counts["Next-Isolated Pages Count"] = errors
        return [
            (f"{memory} {bits} Bit {name}".ljust(41), count if bits == "Double" else 0)
            for name, count in counts.items()
            for bits in ("Single", "Double")
        ]

    return _per_chip(driver, options, {device: block(device) for device in _chosen(driver, options)})


def _hccs(driver: Driver, options: dict[str, str]) -> Fields:
    device = _chosen(driver, options)[0]
    if driver.hardware not in ("a2", "a3"):
        raise Refusal("This device does not support querying hccs.")
    if "-c" not in options:
        raise Refusal(f"Error parameter of -c\n{USAGE}")
    lanes = [4 if device.is_hccs_well else 0, *[4] * 6]
    lists = {"lane mode": lanes, "link speed": [56 * count for count in lanes], "retry count": [0] * 7}
    return [
        ("hccs health status", "OK" if device.is_hccs_well else "NOK"),
        *((f"hccs {name}", f"[{''.join(f'{value:<21}' for value in values)}]") for name, values in lists.items()),
    ]


def _usages(driver: Driver, options: dict[str, str]) -> Fields:
    def block(device: Device) -> Fields:
        kind, total = "DDR" if driver.hardware == "310p" else "HBM", driver.memory_mb(device)
        rate = 100 * npu_smi_table.used_memory_mb(driver, device) // total
        return [(f"{kind} Capacity(MB)", total), (f"{kind} Usage Rate(%)", rate), ("Aicore Usage Rate(%)", 0)]

    return _per_chip(driver, options, {device: block(device) for device in _chosen(driver, options)})


def _board(driver: Driver, options: dict[str, str]) -> Fields:
    device = _chosen(driver, options)[0]
    return [
        ("NPU ID", options["-i"]),
        ("Software Version", driver.version),
        ("Firmware Version", driver.firmware_version),
        ("Compatibility", "OK"),
        ("PCIe Bus Info", npu_smi_table.bus_id(driver, device)),
        ("PCI Vendor ID", "0x19E5"),
        ("PCI Device ID", PCI_DEVICE_ID[driver.hardware]),
    ]


def _super_pod(driver: Driver, options: dict[str, str]) -> Fields:
    device = _chosen(driver, options)[0]
    if driver.hardware != "a3":
        raise Refusal("This device does not support querying spod-info.")
    if "-c" not in options:
        raise Refusal(f"Error parameter of -c\n{USAGE}")
    sdid = driver.super_device_id(device)
    return [("SDID", sdid), ("Super Pod Size", 384), ("Super Pod ID", 0), ("Server Index", driver.server_index)]


def _physical_id(driver: Driver, options: dict[str, str]) -> Fields:
    for logical_id, device in enumerate(driver.mapped_devices()):
        if str(device.id) == options.get("-p"):
            card, chip = driver.card_and_chip(device)
            return [("Chip Physical ID", device.id), ("Chip Logic ID", logical_id), ("NPU ID", card), ("Chip ID", chip)]
    raise Refusal(f"Error parameter of -p\n{USAGE}")


QUERIES = {
    "board": _board,
    "ecc": _ecc,
    "hccs": _hccs,
    "health": _health,
    "phyid-remap": _physical_id,
    "spod-info": _super_pod,
    "usages": _usages,
}
