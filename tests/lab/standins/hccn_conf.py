"""/etc/hccn.conf, where the network settings of the devices persist."""

from __future__ import annotations

import os

from .driver import Device

PATH = "/etc/hccn.conf"
KEY_OF_SETTING = {
    "address": "address",
    "netmask": "netmask",
    "netdetect": "netdetect",
    "gateway": "gateway",
    "tls": "tls_enable",
}


def read(root: str = "") -> dict[str, str]:
    if not os.path.exists(root + PATH):
        return {}
    with open(root + PATH) as file:
        return {key: value for key, _, value in (line.strip().partition("=") for line in file) if key}


def persist(device: Device, settings: tuple[str, ...], root: str = "") -> None:
    entries = read(root)
    for setting in settings:
        entries[f"{KEY_OF_SETTING[setting]}_{device.id}"] = str(getattr(device, setting))
    # Written in place, because containers mount this very file.
    with open(root + PATH, "w") as file:
        file.writelines(f"{key}={value}\n" for key, value in entries.items() if value)


def recover(device: Device) -> None:
    entries = read()
    for setting, key in KEY_OF_SETTING.items():
        value = entries.get(f"{key}_{device.id}")
        if value is not None:
            setattr(device, setting, int(value == "1") if setting == "tls" else value)
