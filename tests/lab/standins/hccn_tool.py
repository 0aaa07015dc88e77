"""The stand-in for hccn_tool. Results go to stdout, errors to stderr, and most bad news has exit code 0."""

from __future__ import annotations

import fcntl
import os
import sys
import time

from . import fabric, hccn_conf, hccn_reports
from .driver import LIBRARY, Device, Driver

# Long enough for calls that are made at once to meet each other.
BUSY_SECONDS = 0.01
INVALID_ARGUMENT = 22
RESERVED_NETWORKS = ("192.168.1.", "192.168.2.")


class Refusal(Exception):
    def __init__(self, message: str, code: int = INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.code = code


class Tool:
    """One method per command: `-ip -g` is `get_ip`, `-ip -s` is `set_ip`."""

    def __init__(self, driver: Driver, device: Device, operands: dict[str, str]) -> None:
        self.driver = driver
        self.device = device
        self.operands = operands
        self.exit_code = 0

    def get_link(self) -> str:
        return f"link status: {'UP' if self.device.link_up else 'DOWN'}"

    def get_link_stat(self) -> str:
        return hccn_reports.link_history(self.device)

    def get_optical(self) -> str:
        return hccn_reports.optics(self.device)

    def get_stat(self) -> str:
        return hccn_reports.packet_statistics(self.device)

    def get_speed(self) -> str:
        return "Speed: 200000 Mb/s" if self.device.link_up else "Speed: Unknown!"

    def get_net_health(self) -> str:
        if not self.device.link_up:
            status = "Fault"
        elif not self.device.netdetect:
            status = "Init"
        else:
            status = "Success" if fabric.has_route(self.device, self.device.netdetect) else "Unreachable"
        return f"net health status: {status}"

    def get_ip(self) -> str:
        if not self.device.address:
            raise Refusal("Get ipconf failed, because no ip was preset there!", 13)
        return f"ipaddr:{self.device.address}\nnetmask:{self.device.netmask}"

    def get_gateway(self) -> str:
        if not self.device.gateway:
            raise Refusal("Get gateway failed, because no gateway was preset there!", 2)
        return f"default gateway:{self.device.gateway}, Iface:eth{self.device.id}"

    def get_netdetect(self) -> str:
        return f"netdetect addr: {self.device.netdetect or '0.0.0.0'}"

    def get_tls(self) -> str:
        if f"tls_enable_{self.device.id}" not in hccn_conf.read() and os.access(hccn_conf.PATH, os.W_OK):
            hccn_conf.persist(self.device, ("tls",))
        return (
            f"dev_id:{self.device.id}, tls switch[{self.device.tls}](0:disable, 1:enable), "
            "tls preconfigured[1](0:non-preset, 1:preset), tls alarm time threshold[60]days"
        )

    def get_lldp(self) -> str:
        if not self.device.link_up:
            return ""
        port = f"200GE1/{self.driver.server_index}/{self.device.id + 1}"
        return f"Chassis ID TLV\n\tMAC: 00:00:5e:00:53:01\nPort ID TLV\n\tIfname: {port}\nEnd of LLDPDU TLV"

    def get_ping(self) -> str:
        address = self._address("address")
        if fabric.answers_ping(self.driver, self.device, address):
            replies = [f"recv seq={sequence},time=0.05{sequence}000ms" for sequence in range(3)]
            summary = "3 received, 0.00% packet loss"
        else:
            replies = [f"recv time out seq={sequence}" for sequence in range(3)]
            summary = "0 received, 100.00% packet loss"
            self.exit_code = 1
        return "\n".join([f"device {self.device.id} PING {address}", *replies, f"3 packets transmitted, {summary}"])

    def get_vnic(self) -> str:
        self._require_a3()
        address = _vnic_address(self.driver, self.device)
        return f"vnic link status: UP\nvnic ipaddr: {address}\nvnic netmask: 255.255.0.0"

    def get_hccs_ping(self) -> str:
        self._require_a3()
        _require_root()
        target = self.operands.get("sdid") or self._address("address")
        reached = any(
            target in (_vnic_address(server, device), str(server.super_device_id(device)))
            for server in fabric.powered_servers()
            for device in server.devices
        )
        summary = "3 received, 0.00%" if reached else "0 received, 100.00%"
        return f"device {self.device.id} PING {target}\n3 packets transmitted, {summary} packets loss"

    def set_ip(self) -> str:
        address, netmask = self._address("address"), self._address("netmask")
        host_bits = ~(fabric.as_number(netmask) or 0) & 0xFFFFFFFF
        if host_bits & (host_bits + 1):
            raise Refusal(f"Invalid netmask {netmask}.")
        if address.startswith(RESERVED_NETWORKS):
            raise Refusal(f"The address {address} conflicts with an internal network of the device.")
        if any(other.address == address for other in self._neighbours()):
            raise Refusal(f"The address {address} conflicts with that of another device.")
        self._change(address=address, netmask=netmask)
        return "" if fabric.is_on_subnet(self.device, self.device.gateway) else self._change(gateway="")

    def set_gateway(self) -> str:
        gateway = self._address("gateway")
        if not fabric.is_on_subnet(self.device, gateway):
            raise Refusal("Set gateway failed: it is not in the network segment of the device's address.")
        return self._change(gateway=gateway)

    def set_netdetect(self) -> str:
        return self._change(netdetect=self._address("address"))

    def set_tls(self) -> str:
        if self.operands.get("enable") not in ("0", "1"):
            raise Refusal("Invalid parameter: enable takes 0 or 1.")
        return self._change(tls=int(self.operands["enable"]))

    def recover(self) -> str:
        _require_root()
        hccn_conf.recover(self.device)
        self.driver.save()
        return ""

    def _change(self, **settings: object) -> str:
        _require_root()
        vars(self.device).update(settings)
        self.driver.save()
        hccn_conf.persist(self.device, tuple(settings))
        return ""

    def _neighbours(self) -> list[Device]:
        """The devices whose addresses the tool compares: those of the card on A3, else those of the board."""
        size = 2 if self.driver.hardware == "a3" else 8
        others = (other for other in self.driver.devices if other is not self.device)
        return [other for other in others if other.id // size == self.device.id // size]

    def _address(self, name: str) -> str:
        if fabric.as_number(self.operands.get(name, "")) is None:
            raise Refusal(f"Invalid parameter: {name} takes an IPv4 address.")
        return self.operands[name]

    def _require_a3(self) -> None:
        if self.driver.hardware != "a3":
            raise Refusal("This device does not support the command.", 95)


def main() -> int:
    try:
        # A RoCE test runs on the device, so a receiver that waits keeps no other call out.
        if "-roce_test" not in sys.argv:
            _take_turn()
        return _run(sys.argv[1:])
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        return refusal.code


def _take_turn() -> None:
    try:
        fcntl.flock(os.open(f"{LIBRARY}/standin", os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Refusal("hccn_tool is busy, please try again.", 11) from None
    time.sleep(BUSY_SECONDS)


def _run(arguments: list[str]) -> int:
    usage = Refusal("Invalid command. Usage: hccn_tool -i <device id> -<item> -g|-s [<name> <value>]...")
    if len(arguments) < 4 or arguments[0] != "-i" or not arguments[2].startswith("-"):
        raise usage
    _, device_id, item, action, *operands = arguments
    driver = Driver.load()
    device = next((device for device in driver.mapped_devices() if str(device.id) == device_id), None)
    if device is None:
        raise Refusal(f"Invalid device id {device_id}.")
    if item == "-roce_test":
        print(_roce_test(hccn_reports.RoceTest(driver, device), action, operands))
        return 0
    if len(operands) % 2:
        raise usage
    tool = Tool(driver, device, dict(zip(operands[::2], operands[1::2])))
    verb = {"-g": "get", "-s": "set"}.get(action)
    command = tool.recover if (item, action) == ("-cfg", "recovery") else getattr(tool, f"{verb}_{item[1:]}", None)
    if command is None:
        raise usage
    output = command()
    if output:
        print(output)
    return tool.exit_code


def _roce_test(test: hccn_reports.RoceTest, kind: str, operands: list[str]) -> str:
    _require_root()
    if kind == "reset" and not operands:
        return test.reset()
    if kind == "ib_send_bw" and "-tcp" not in operands:
        raise Refusal('Please add "-tcp"')
    words = [word for word in operands if word != "-tcp"]
    options = {"-s": "65536", "-n": "1000", **dict(zip(words[::2], words[1::2]))}
    size, count, address = options.pop("-s"), options.pop("-n"), options.pop("address", None)
    if (
        kind != "ib_send_bw"
        or options
        or len(words) % 2
        or not (size + count).isdigit()
        or not 5 <= int(count) <= 20000
    ):
        raise Refusal("Invalid parameter of -roce_test.")
    try:
        return test.send(size, count, address) if address else test.receive(size, count)
    except hccn_reports.RoceFailure as failure:
        raise Refusal(f"roce_report:\n{failure}\nCmd execute failed!", 255) from None


def _require_root() -> None:
    if os.geteuid() != 0:
        raise Refusal("Permission denied: run the command as root.", 1)


def _vnic_address(server: Driver, device: Device) -> str:
    return f"198.19.{server.server_index}.{device.id + 1}"
