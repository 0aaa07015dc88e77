"""KV links between devices.

The lab has no NPU network, so the daemon that holds a device answers for it on a TCP port of the host.
"""

from __future__ import annotations

from .. import fabric, model
from ..channel import Channel, Message, answer_in_background
from ..driver import Device, Driver
from . import process
from .config import Config
from .replica import Share
from .role_call import End

FIRST_DEVICE_PORT = 26000
KV_SHAPE = ("model_type", "num_hidden_layers", "hidden_size", "num_key_value_heads")


class LinkFailure(Exception):
    """Its text says why."""


def ask(address: str, port: int, question: Message, seconds: float = 0) -> Message:
    channel = Channel.dial(address, port, seconds)
    answer = None
    if channel:
        channel.send(**question)
        answer = channel.receive()
        channel.close()
    if answer is None:
        raise LinkFailure(f"nothing answers on port {port} of {address}")
    return answer


def open_device_ports(config: Config, share: Share) -> None:
    shape = model.read_config(config.model["modelWeightPath"])
    cache = {"cacheBlockSize": config.schedule["cacheBlockSize"], **{key: shape.get(key) for key in KV_SHAPE}}

    def describe(question: Message) -> Message:
        # Read anew each time, so that a fault reaches a link that is already up.
        driver = Driver.load()
        device = next(device for device in driver.devices if device.id == question["device"])
        identity = {"host": driver.host, "super_device_id": str(driver.super_device_id(device))}
        return {**identity, "device": vars(device), "sizes": share.sizes, "cache": cache}

    for device in share.devices:
        answer_in_background(process.listen(config.address, FIRST_DEVICE_PORT + device.id), describe)


def inspect(end: End, version: int, seconds: float = 0) -> list[Message]:
    """The truth about an end's devices, provided that the role call told it."""
    found = []
    for entry in end.devices:
        physical_id = int(entry["device_id"])
        truth = ask(entry["server_ip"], FIRST_DEVICE_PORT + physical_id, {"device": physical_id}, seconds)
        sizes = truth["sizes"]
        claims = {
            "device_ip": (entry["device_ip"], truth["device"]["address"]),
            "super_device_id": (entry.get("super_device_id", truth["super_device_id"]), truth["super_device_id"]),
            "device count": (len(end.devices), sizes["world"] if version == 1 else sizes["tp"] * sizes["cp"]),
            **{f"{name}_size": (size, sizes[name]) for name, size in end.sizes.items()},
        }
        for name, (claimed, actual) in claims.items():
            if claimed != actual:
                raise LinkFailure(f"{_name(truth)} has {name} {actual}, but the role call says {claimed}")
        found.append(truth)
    return found


def connect(own: list[Message], peers: list[Message]) -> None:
    for near in own:
        for far in peers:
            one, other = Device.from_fields(near["device"]), Device.from_fields(far["device"])
            if near["cache"] != far["cache"]:
                raise LinkFailure(f"the KV cache of {_name(far)} is {far['cache']}, not {near['cache']}")
            if near["host"] != far["host"] and (one.tls != other.tls or not fabric.can_talk(one, other)):
                raise LinkFailure(f"{_name(near)} cannot reach {_name(far)}")


def _name(truth: Message) -> str:
    return f"{truth['host']} device {truth['device']['id']}"
