"""The truth about a server's devices, kept where a container that mounts the driver can read it."""

# hccn_tool imports this and must start fast, hence no pathlib, typing or dataclasses.
from __future__ import annotations

import json
import os

VERSION = "25.5.1"
FIRMWARE_VERSION = "7.8.0.6.201"
PREFIX = "/usr/local/Ascend"
LIBRARY = f"{PREFIX}/driver/lib64"
STATE = f"{LIBRARY}/standin/devices.json"
# Shared by the nodes: each one that has power publishes its devices here, for pings.
FABRIC = "/run/npu-fabric"
FABRIC_FILES_OF_950 = ("/etc/hccl_rootinfo.json", "/etc/hixlep/ub_endpoint_npu_0.json", "/usr/lib/route.conf")
CAP_SYS_ADMIN = 21


class Device:
    def __init__(self, physical_id: int) -> None:
        self.id = physical_id
        self.address = ""
        self.netmask = ""
        self.gateway = ""
        self.netdetect = ""
        self.tls = 0
        self.link_up = True
        self.health = "OK"
        self.fails_at_boot = False
        self.double_bit_errors = 0
        self.is_hccs_well = True
        self.link_flaps = 0
        self.bad_packets_a_second = 0
        self.rx_power_mw = 1.0245
        # The share of the line rate that the link carries, and whether the switch forwards its traffic at all.
        self.link_share = 1.0
        self.is_forwarded = True
        # Not 0 while a process that is outside the lab's reach holds the device.
        self.foreign_pid = 0

    @classmethod
    def from_fields(cls, fields: dict[str, object]) -> Device:
        device = cls(0)
        vars(device).update(fields)
        return device


class Driver:
    def __init__(self, host: str, server_index: int, hardware: str, devices: list[Device], root: str = "") -> None:
        self.host = host
        self.server_index = server_index
        self.hardware = hardware
        self.devices = devices
        self.root = root
        # What runs. The files version.info say what is installed, which runs after a boot.
        self.version = VERSION
        self.firmware_version = FIRMWARE_VERSION

    @classmethod
    def load(cls, root: str = "", path: str = STATE) -> Driver:
        with open(root + path) as file:
            state = json.load(file)
        devices = [Device.from_fields(fields) for fields in state["devices"]]
        driver = cls(state["host"], state["server_index"], state["hardware"], devices, root)
        driver.version, driver.firmware_version = state["versions"]
        return driver

    def save(self) -> None:
        state = {"host": self.host, "server_index": self.server_index, "hardware": self.hardware}
        versions = [self.version, self.firmware_version]
        text = json.dumps({**state, "versions": versions, "devices": [vars(device) for device in self.devices]})
        _replace(self.root + STATE, text)
        if os.path.isdir(self.root + FABRIC):
            _replace(f"{self.root}{FABRIC}/{self.host}.json", text)

    def mapped_devices(self) -> list[Device]:
        """Those with a node in this /dev. Their positions in the list are their logical ids."""
        return [device for device in self.devices if os.path.exists(f"/dev/davinci{device.id}")]

    @property
    def chips_per_card(self) -> int:
        return 1 if self.hardware in ("a2", "950") else 2

    @property
    def control_devices(self) -> tuple[str, ...]:
        own = ("ummu/tid", "uburma/udma0") if self.hardware == "950" else ("devmm_svm",)
        return "davinci_manager", "hisi_hdc", *own

    def card_and_chip(self, device: Device) -> tuple[int, int]:
        position, chip = divmod(device.id, self.chips_per_card)
        # A 300I Duo's card id comes from its PCI bus.
        return (1536 + 256 * position if self.hardware == "310p" else position), chip

    def super_device_id(self, device: Device) -> int:
        card, chip = self.card_and_chip(device)
        return self.server_index << 22 | card << 18 | chip << 16 | device.id

    def memory_mb(self, device: Device) -> int:
        return (44280, 43693)[device.id % 2] if self.hardware == "310p" else 98304 if self.hardware == "950" else 65536


def installed_version(part: str, root: str = "") -> str:
    """Of the `driver` or the `firmware`. Empty if it is not installed."""
    try:
        with open(f"{root}{PREFIX}/{part}/version.info") as file:
            return next(line.strip().partition("=")[2] for line in file if line.startswith("Version="))
    except FileNotFoundError:
        return ""


def occupancy_file(physical_id: int) -> str:
    return f"{LIBRARY}/standin/occupancy/{physical_id}"


def is_administrator() -> bool:
    """True on the host and in privileged containers, which the driver lets past another container's claim."""
    with open("/proc/self/status") as status:
        bounding_set = next(line.split()[1] for line in status if line.startswith("CapBnd:"))
    return bool(int(bounding_set, 16) >> CAP_SYS_ADMIN & 1)


def _replace(path: str, text: str) -> None:
    draft = f"{path}.{os.getpid()}"
    with open(draft, "w") as file:
        file.write(text)
    os.chmod(draft, 0o644)
    os.replace(draft, path)
