"""What hccn_tool prints of a port's history, optics and packets, and its RoCE test, in the formats of its source."""

from __future__ import annotations

import os
import time

from . import fabric
from .driver import FABRIC, Device, Driver

# The device keeps this many changes of its link.
MOST_RECORDS = 10
LINE_RATE_MB = 23365.53
# The real receiver waits far longer.
RECEIVER_SECONDS = 60
POLL_SECONDS = 0.02
BANDWIDTH_HEADER = " #bytes     #iterations    BW peak[MB/sec]    BW average[MB/sec]   MsgRate[Mpps]"


def link_history(device: Device) -> str:
    now = time.time()
    # Newest first. The link came up long ago, and each flap is a minute's outage in the last hour.
    changes = [(now, "DOWN")] if not device.link_up else []
    for flap in range(1, device.link_flaps + 1):
        changes += [(now - 300 * flap + 60, "UP"), (now - 300 * flap, "DOWN")]
    changes.append((now - 7 * 86400, "UP"))
    lines = [
        f"current time        : {time.ctime(now)}",
        f"link up count       : {1 + device.link_flaps}",
        f"link down count     : {device.link_flaps + (not device.link_up)}",
        "link change records :",
        *(f"    {time.ctime(when)}    LINK {state}" for when, state in changes[:MOST_RECORDS]),
    ]
    return "\n".join(f"[devid {device.id}]{line}" for line in lines)


def optics(device: Device) -> str:
    received = [device.rx_power_mw, 0.9823, 1.0112, 0.9671] if device.link_up else [0.0001] * 4
    fields = [
        ("present", "present"),
        ("temperature", "47 C"),
        ("high power enable reg", "enabled"),
        ("vendor name", "STAND-IN"),
        ("xsfp wave length", "850 nm"),
        ("Vcc", "3268.40 mV"),
    ]
    for lane, power in enumerate(received):
        fields += [(f"Tx Power{lane}", "1.0534 mW"), (f"Rx Power{lane}", f"{power:.4f} mW")]
    fields += [
        ("Temp High Thres", "75 C"),
        ("Temp Low Thres", "-5 C"),
        ("TxPower High Thres", "2.5000 mW"),
        ("TxPower Low Thres", "0.2000 mW"),
        ("RxPower High Thres", "2.3000 mW"),
        ("RxPower Low Thres", "0.1445 mW"),
        *((f"Tx Bias{lane}", "7.4920 mA") for lane in range(4)),
        ("Tx Los Flag", "0x0"),
        ("Rx Los Flag", "0x0" if device.link_up else "0xf"),
        *((f"Host SNR Lane{lane}", "not supported") for lane in range(4)),
        *((f"Media SNR Lane{lane}", f"{23.1 if device.link_up else 0:.4f} dB") for lane in range(4)),
    ]
    return "\n".join(["optical info:", *(f"{name:<21}: {value}" for name, value in fields)])


def packet_statistics(device: Device) -> str:
    """Some of the counters. A sound port also has bad packets from long ago, such as when it was plugged in."""
    counters = {
        "mac_rx_total_pkt_num": 81_204_377,
        "mac_rx_bad_pkt_num": 12,
        "roce_rx_all_pkt_num": 81_190_051,
        "roce_rx_err_pkt_num": 3 + int(device.bad_packets_a_second * time.monotonic()),
        "roce_tx_all_pkt_num": 80_977_412,
        "roce_tx_err_pkt_num": 0,
        "roce_new_pkt_rty_num": 7,
    }
    return "\n".join(["packet statistics:", *(f"{name}:{count}" for name, count in counters.items())])


class RoceFailure(Exception):
    pass


class RoceTest:
    """A receiver is a file in the fabric's directory. As on a device, it stays when the tool is killed."""

    def __init__(self, driver: Driver, device: Device) -> None:
        self.driver, self.device = driver, device

    def reset(self) -> str:
        self._end(self.driver, self.device)
        return ""

    def receive(self, size: str, count: str) -> str:
        try:
            os.close(os.open(_receiver_file(self.driver, self.device), os.O_CREAT | os.O_EXCL))
        except FileExistsError:
            raise RoceFailure("A test is running on this device. Reset it first.") from None
        deadline = time.monotonic() + RECEIVER_SECONDS
        while os.path.exists(_receiver_file(self.driver, self.device)):
            if time.monotonic() > deadline:
                raise RoceFailure("No client has connected.")
            time.sleep(POLL_SECONDS)
        return _report(size, count, 0, LINE_RATE_MB * self.device.link_share)

    def send(self, size: str, count: str, address: str) -> str:
        servers = fabric.powered_servers() if fabric.answers_ping(self.driver, self.device, address) else []
        for server in servers:
            for target in server.devices:
                if target.address == address and self._end(server, target):
                    speed = LINE_RATE_MB * min(self.device.link_share, target.link_share)
                    return _report(size, count, speed + 4.68, speed)
        raise RoceFailure(f"Couldn't connect to {address}:18515\nUnable to init the socket connection")

    @staticmethod
    def _end(server: Driver, device: Device) -> bool:
        try:
            os.unlink(_receiver_file(server, device))
        except FileNotFoundError:
            return False
        return True


def _receiver_file(server: Driver, device: Device) -> str:
    return f"{FABRIC}/{server.host}.{device.id}.receiver"


def _report(size: str, count: str, peak: float, average: float) -> str:
    row = f" {size:<10} {count:<16} {peak:<18.2f} {average:<18.2f} {average / int(size):.6f}"
    return "\n".join(["roce_report:", "-" * 87, BANDWIDTH_HEADER, row, "-" * 87])
