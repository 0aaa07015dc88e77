"""The device network settings that the controller sends to a host, and what the host reports of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._facts import Device, Npu
from .._typing import TypedDict

if TYPE_CHECKING:
    from typing import Literal

    SettingName = Literal["address", "netmask", "gateway", "netdetect", "tls"]


class Settings(TypedDict, total=False):
    """An order leaves out what is to stay as it is. A report has every key, with None for what is not set."""

    address: str | None
    netmask: str | None
    gateway: str | None
    netdetect: str | None
    tls: bool | None


class CurrentSettings(TypedDict):
    # What the device has now, and what /etc/hccn.conf gives it at boot.
    live: Settings
    saved: Settings
    ipv6: str | None
    # By hccn_tool query, the answer that could not be understood.
    unread: dict[str, str]


class NetworkedDevice(Device):
    settings: CurrentSettings
    # What shows that the device is in use, if it is.
    holder: str | None


class DeviceQuestions(TypedDict):
    # Also read the super pod ids, and as in check mode, ask nothing that makes hccn_tool write.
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
    settings: dict[int, Settings]
