"""Hosts and their NPU network as health.yml sees them, and its findings."""

import json
from collections import Counter
from types import SimpleNamespace

from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.planning import first_stage

from ..planning import inventory_of
from .bring_up_cases import Racked
from .stages import context_of, run_stages

CHIP = {
    "memory_errors": {"Error Count": 0},
    "is_hccs_well": True,
    "firmware": "7.8.0.6.201",
    "running_driver": "25.5.1",
    "compatibility": "OK",
    "pcie": {"lanes": 16, "most_lanes": 16},
    "unread": {},
}
PORT = {"failures": 0, "optics": {"Rx Power0": 1.0}, "megabits": 200000, "new_bad_packets": 0, "unread": {}}


class Rack(Racked):
    def __init__(self, count=3):
        super().__init__(count)
        for number, host in enumerate(self.seen):
            for device in range(8):
                self.set(host, [device], address=f"198.18.{number // 25}.{number % 25 * 10 + device + 1}")
        # By host and device: how it differs from CHIP and PORT, and its share of the line rate.
        self.chips, self.ports, self.shares = {}, {}, {}
        self.settings = {host: {"vm.swappiness": "60"} for host in self.seen}
        # Whether two places, each a host and a device, reach each other. None is an answer that cannot be read.
        self.reaches = lambda one, other: True
        # By host, the number of the first call that it does not answer.
        self.dies_at = {}

    def chip(self, host="npu-2", device=3, **fields):
        self.chips[host, device] = fields
        return self

    def port(self, host="npu-2", device=3, **fields):
        self.ports[host, device] = fields
        return self

    def health(self, limit=None, check_mode=False, **settings):
        def inventory():
            return inventory_of(None, self.variables, self.groups, **settings)

        def answer(call):
            calls[call.host] += 1
            if call.host in self.silent and calls[call.host] >= self.dies_at.get(call.host, 1):
                return self.silent[call.host]
            parts = {"health": self.reading, "ping": ping, "load_test": self._load}
            return json.loads(json.dumps({kind: parts[kind](call.host, asked) for kind, asked in call.request.items()}))

        def ping(host, orders):
            answers = []
            for order in orders:
                for address in order["addresses"]:
                    reached = self.reaches((host, order["device"]), places[address])
                    answers.append({"device": order["device"], "address": address, "reached": reached, "said": "?"})
                    if reached is not False:
                        break
            return answers

        places = {d["ip"]: (host, d["id"]) for host, seen in self.seen.items() for d in seen["npu"]["devices"]}
        calls, context = Counter(), context_of(inventory, limit or list(self.variables), check_mode)
        end = run_stages(first_stage("health", inventory(), context.hosts), context, answer)
        found = context.results["findings"]
        brief = sorted((finding["level"], finding["code"], *finding["hosts"]) for finding in found)
        return SimpleNamespace(findings=found, brief=brief, end=end, calls=calls)

    def reading(self, host, _=None):
        ids = [device["id"] for device in self.seen[host]["npu"]["devices"]]
        return {
            "seen": self.seen[host],
            "chips": {str(device): {**CHIP, **self.chips.get((host, device), {})} for device in ids},
            "ports": {str(device): {**PORT, **self.ports.get((host, device), {})} for device in ids},
            "settings": self.settings[host],
        }

    def _load(self, host, order):
        def result(sender, receiver):
            share = min(self.shares.get((host, device), 1) for device in (sender, receiver))
            return {"sender": sender, "receiver": receiver, "megabytes_per_second": 23000 * share or None, "said": "?"}

        return [result(*pair) for pair in order["allowed"]]


def without_device(number):
    rack = Rack()
    del rack.seen["npu-2"]["npu"]["devices"][number]
    return rack


def with_setting(value):
    rack = Rack()
    rack.settings["npu-2"]["vm.swappiness"] = value
    return rack


def _case(make):
    return lambda: make().health(), lambda: Rack().health()


CASES = {
    "device.ecc": _case(lambda: Rack().chip(memory_errors={"Error Count": 1})),
    "device.missing": _case(lambda: without_device(3)),
    "device.pcie": _case(lambda: Rack().chip(pcie={"lanes": 8, "most_lanes": 16})),
    "fabric.bad_packets": _case(lambda: Rack().port(new_bad_packets=40)),
    "driver.firmware": _case(lambda: Rack().chip(firmware="7.5.0.2.220")),
    "driver.not_loaded": _case(lambda: Rack().chip(running_driver="24.1.0")),
    "fabric.flapping": _case(lambda: Rack().port(failures=5)),
    "fabric.hccs": _case(lambda: Rack().chip(is_hccs_well=False)),
    "fabric.optics": _case(lambda: Rack().port(optics={"Rx Power0": 0.1})),
    "fabric.slow_link": _case(lambda: Rack().port(megabits=100000)),
    "host.settings": _case(lambda: with_setting("0")),
}
