"""What the controller asks of a host's devices, and what the host reports of their network and their health."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._facts import Device, Npu
from .._typing import TypedDict

if TYPE_CHECKING:
    from typing import Literal

    SettingName = Literal["address", "netmask", "gateway", "netdetect", "tls"]


class DeviceSettings(TypedDict, total=False):
    """An order leaves out what is to stay as it is. A report has every key, with None for what is not set."""

    address: str | None
    netmask: str | None
    gateway: str | None
    netdetect: str | None
    tls: bool | None


class CurrentSettings(TypedDict):
    # What the device has now, and what /etc/hccn.conf gives it at boot.
    live: DeviceSettings
    saved: DeviceSettings
    ipv6: str | None
    # By hccn_tool query, the answer that could not be understood.
    unread: dict[str, str]


class NetworkedDevice(Device):
    settings: CurrentSettings
    # What shows that the device is in use, if it is.
    holder: str | None


class DeviceQuestions(TypedDict):
    # Also read the super pod ids and the links. As in check mode, ask nothing that makes hccn_tool write.
    discovering: bool


class DeviceObservation(TypedDict):
    # Its devices are NetworkedDevices, except on 310P.
    npu: Npu
    addresses: dict[str, str]
    main_address: str | None
    runtime: str


class SettingsResult(TypedDict):
    diff: list[dict[str, str]]
    warnings: list[str]
    settings: dict[int, DeviceSettings]


class PcieLink(TypedDict):
    lanes: int
    # What the card itself can do. Its slot may have fewer.
    most_lanes: int


class ChipHealth(TypedDict):
    """None stands for what could not be read, or for what this hardware does not have."""

    # The counts of double-bit errors, by npu-smi's names, such as "Error Count" and "Isolated Pages Count".
    memory_errors: dict[str, int] | None
    is_hccs_well: bool | None
    firmware: str | None
    running_driver: str | None
    # Whether the two suit each other, in npu-smi's word.
    compatibility: str | None
    pcie: PcieLink | None
    # By what was not checked: the command, and what it said.
    unread: dict[str, str]


class PortHealth(TypedDict):
    # How often the link went down in the last day.
    failures: int | None
    # By hccn_tool's names, such as "Rx Power0".
    optics: dict[str, float] | None
    # The speed that the port has agreed on with the switch.
    megabits: int | None
    # By how much the counters of bad RoCE packets grew while the host was read.
    new_bad_packets: int | None
    unread: dict[str, str]


class HostHealth(TypedDict):
    seen: DeviceObservation
    # Both by device id.
    chips: dict[str, ChipHealth]
    ports: dict[str, PortHealth]
    # By name, the value of each setting of the host that bears on speed.
    settings: dict[str, str]


class DevicePing(TypedDict):
    device: int
    addresses: list[str]


class PingAnswer(TypedDict):
    device: int
    address: str
    # None if the answer could not be understood.
    reached: bool | None
    said: str


class LoadTest(TypedDict):
    # By device id.
    addresses: dict[str, str]
    # The senders and receivers that have a route to each other.
    allowed: list[tuple[int, int]]


class Bandwidth(TypedDict):
    sender: int
    receiver: int
    megabytes_per_second: float | None
    said: str
