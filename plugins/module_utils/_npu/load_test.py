"""Measures the links of a host's idle devices against each other, with hccn_tool's RoCE test.

Each device has a port of its own, so the traffic between two devices of one host goes through the switch and both
cables. With both ends in one call, a run that is killed leaves no receiver waiting.
"""

from __future__ import annotations

import re
import time
from concurrent.futures import ThreadPoolExecutor

from . import driver
from .device_network import holders_of
from .hccn import QUOTED_CHARACTERS, Tool
from .messages import Bandwidth, LoadTest

# 2 GiB in all, which fills a port of 200 Gb/s for a tenth of a second.
_TEST = ("ib_send_bw", "-s", "2097152", "-n", "1000")
# A sender fails until the receiver listens, and the tool does not say when that is.
_TRIES = 5
_PAUSE_SECONDS = 0.2
# Healthy pairs are within 1% of each other. Below this share of the fastest, the two ends are measured apart.
_DOUBTFUL_SHARE = 0.9


def measure(order: LoadTest) -> list[Bandwidth]:
    # A device may have been taken since the controller chose it.
    busy = holders_of(driver.gather(network=False, super_pod=False))
    pairs = [(sender, receiver) for sender, receiver in order["allowed"] if sender not in busy and receiver not in busy]
    tool = Tool(driver.driver_prefix())
    results: dict[tuple[int, int], Bandwidth] = {}

    def run_first_of(choices: list[tuple[int, int]]) -> None:
        for sender, receiver in choices[:1]:
            if (sender, receiver) not in results:
                results[sender, receiver] = _send(tool, sender, receiver, order["addresses"][str(receiver)])

    # Each device sends once, to the next device that it can reach. Then the devices that have not received do so.
    devices = sorted({sender for sender, __ in pairs})
    for device in devices:
        run_first_of(sorted((pair for pair in pairs if pair[0] == device), key=lambda pair: pair[1] < pair[0]))
    for device in sorted(set(devices) - {receiver for __, receiver in results}):
        run_first_of([pair for pair in pairs if pair[1] == device])

    speeds = {pair: result["megabytes_per_second"] or 0 for pair, result in results.items()}
    fast = [pair for pair, speed in speeds.items() if speed and speed >= _DOUBTFUL_SHARE * max(speeds.values())]
    # Either end may have made a pair slow, so each end is measured again with a fast partner.
    for sender, receiver in (pair for pair in speeds if pair not in fast):
        run_first_of([(sender, good) for __, good in fast if (sender, good) in pairs])
        run_first_of([(good, receiver) for good, __ in fast if (good, receiver) in pairs])
    return list(results.values())


def parse_bandwidth(text: str) -> float | None:
    """The column `BW average[MB/sec]`, which follows the size, the count and the peak."""
    row = re.search(r"BW average\[MB/sec\].*\n\s*\d+\s+\d+\s+[\d.]+\s+(\d+(?:\.\d+)?)\s", text)
    return float(row.group(1)) if row else None


def _send(tool: Tool, sender: int, receiver: int, address: str) -> Bandwidth:
    def reset() -> None:
        """Only this ends a test. The device goes on with it when the tool is killed."""
        for device in (sender, receiver):
            tool.roce_test(device, "reset")

    reset()
    with ThreadPoolExecutor(1) as pool:
        receiving = pool.submit(tool.roce_test, receiver, *_TEST, "-tcp")
        try:
            for __ in range(_TRIES):
                time.sleep(_PAUSE_SECONDS)
                said = tool.roce_test(sender, *_TEST, "address", address, "-tcp")
                if parse_bandwidth(said) is not None or receiving.done():
                    break
        finally:
            reset()
    return {
        "sender": sender,
        "receiver": receiver,
        "megabytes_per_second": parse_bandwidth(said),
        "said": said[-QUOTED_CHARACTERS:],
    }
