"""Validates the network settings that a device is to get, and compares them with those that it has."""

from __future__ import annotations

import ipaddress
from typing import TYPE_CHECKING, Any, Mapping, cast

from .._findings import Findings
from .._host.commands import HostError
from .messages import CurrentSettings, DeviceSettings

if TYPE_CHECKING:
    from .messages import SettingName

NAMES: tuple[SettingName, ...] = ("address", "netmask", "gateway", "netdetect", "tls")

_INTERNAL = ipaddress.IPv4Network("192.168.1.0/24")


def as_netmask(text: str) -> str | None:
    """Returns the dotted form of a netmask or a prefix length, or None if the text is neither."""
    try:
        network = ipaddress.IPv4Network(f"0.0.0.0/{text.lstrip('/')}")
    except ValueError:
        return None
    # ipaddress also takes an inverted mask, such as 0.0.0.255.
    is_inverted = "." in text and text.lstrip("/") != str(network.netmask)
    return None if is_inverted or not network.prefixlen else str(network.netmask)


def read_options(options: Mapping[str, Any]) -> DeviceSettings:
    """Picks the settings out of a module's options, and normalises them."""
    given = {name: options[name] for name in NAMES if options[name] not in (None, "")}
    for name in (name for name in given if name != "tls"):
        text = given[name].strip()
        given[name] = as_netmask(text) if name == "netmask" else _as_ipv4(text)
        if given[name] is None:
            what = "a mask such as 255.255.255.0, or its length" if name == "netmask" else "an IPv4 address"
            raise HostError(f"{name} is {text!r}; give {what}")
    return cast(DeviceSettings, given)


def _as_ipv4(text: str) -> str | None:
    try:
        return str(ipaddress.IPv4Address(text))
    except ValueError:
        return None


def completed(wanted: DeviceSettings, now: CurrentSettings) -> DeviceSettings:
    """Adds the present address or netmask where only the other is given, since hccn_tool sets them together."""
    if "address" in wanted or "netmask" in wanted:
        return {"address": now["live"]["address"], "netmask": now["live"]["netmask"], **wanted}
    return wanted


def differing(wanted: DeviceSettings, now: CurrentSettings) -> list[SettingName]:
    """Names the wanted settings that differ on the device or in /etc/hccn.conf, which is applied at boot."""
    live, saved = now["live"], now["saved"].copy()
    if saved["tls"] is None:  # The switch is also kept in the device's flash.
        saved["tls"] = live["tls"]
    return [name for name in NAMES if name in wanted and not wanted[name] == live[name] == saved[name]]


def is_on_subnet(address: str, settings: DeviceSettings) -> bool:
    return ipaddress.ip_address(address) in _interface(settings).network


def check(device: int, wanted: DeviceSettings, now: CurrentSettings | None, findings: Findings) -> None:
    """Reports settings that cannot work. `now` is None for a device that could not be read."""
    after: DeviceSettings = (
        {**now["live"], **wanted} if now else {"address": None, "netmask": None, "gateway": None, **wanted}
    )
    if any(":" in str(wanted.get(name)) for name in NAMES):
        fix = f"set it with `hccn_tool -i {device} -ip -inet6`; an IPv6 address that a device already has is accepted"
        findings.refuse("fabric.ipv6", f"device {device} is given an IPv6 address, and only IPv4 can be set", fix)
    elif wanted.keys().isdisjoint(("address", "netmask", "gateway")):
        return
    elif after["address"] and after["netmask"]:
        _check_subnet(device, wanted, after, findings)
    elif now and after["address"]:
        fix = "state it: ascend_device_netmask in an inventory, netmask for the module"
        findings.refuse("fabric.netmask", "a device that is to get an address has no netmask, and none is given", fix)
    elif now:
        findings.refuse("fabric.no_address", f"device {device} has no address, and none is given", "give it one")


def _check_subnet(device: int, wanted: DeviceSettings, after: DeviceSettings, findings: Findings) -> None:
    own, gateway = _interface(after), wanted.get("gateway")
    network = own.network
    edges = (network.network_address, network.broadcast_address) if network.prefixlen < 31 else ()
    if own.ip in _INTERNAL:
        message = f"the address {own.ip} of device {device} is in {_INTERNAL}, which the devices use internally"
        findings.refuse("fabric.bad_address", message, "hccn_tool refuses that range; choose another")
    elif own.ip in edges or own.ip.is_multicast or own.ip.is_unspecified:
        message = f"the address {own.ip} of device {device} is not one that a device can have in {network}"
        findings.refuse("fabric.bad_address", message, "choose one inside the subnet, or correct the netmask")
    if gateway and (not is_on_subnet(gateway, after) or ipaddress.ip_address(gateway) in edges):
        message = f"the gateway {gateway} is not an address on the devices' subnet {network}"
        findings.refuse("fabric.gateway", message, "correct the gateway, the netmask or the addresses")
    elif gateway == after["address"]:
        message = f"the gateway {gateway} is the address of device {device} itself"
        findings.refuse("fabric.gateway", message, "give the address of the switch")
    elif not gateway and after["gateway"] and not is_on_subnet(after["gateway"], after):
        message = f"the present gateway {after['gateway']} is not on the subnet {network}, so hccn_tool drops it"
        findings.warning("fabric.gateway", message, "state the new gateway, unless the network has none")


def _interface(settings: DeviceSettings) -> ipaddress.IPv4Interface:
    return ipaddress.IPv4Interface(f"{settings['address']}/{settings['netmask']}")
