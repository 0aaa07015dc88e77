"""For each finding about a rank table: a table that raises it, and the sound one that it was made from."""

import copy
import json
from types import SimpleNamespace

from ansible_collections.npufleet.ascend.plugins.filter.rank_table import rank_table
from ansible_collections.npufleet.ascend.plugins.filter.rank_table_findings import rank_table_findings
from ansible_collections.npufleet.ascend.plugins.module_utils._findings import Findings
from ansible_collections.npufleet.ascend.plugins.module_utils._npu.rank_table_file import install


def pod(number, pod_id):
    return {
        "ansible_host": f"192.0.2.{number}",
        "ascend_hardware": "a3",
        "ascend_device_ips": f"198.51.100.{number}1-{number}2",
        "ascend_super_pod_id": pod_id,
        "ascend_super_device_ids": [number * 100, number * 100 + 1],
    }


PODS = {"a": pod(1, 0), "b": pod(2, 0), "c": pod(3, 7)}
SOUND = rank_table(list(PODS), PODS)


def changed(changes):
    table = copy.deepcopy(SOUND)
    for path, value in changes.items():
        entry = table
        *parents, last = (int(part) if part.isdecimal() else part for part in path.split("."))
        for part in parents:
            entry = entry[part]
        entry[last] = value
    return table


def checked(table):
    return SimpleNamespace(findings=rank_table_findings(table))


def installed(path="/absent/table.json", mode="0640"):
    findings = Findings()
    install(path, SOUND, None, mode, findings, check_mode=True)
    return SimpleNamespace(findings=[finding.as_data() for finding in findings])


FAULTS = {
    "status": {"status": "initializing"},
    "version": {"version": "3"},
    "server_count": {"server_count": "2"},
    "shape": {"server_list.0.device": []},
    "type": {"server_list.0.device.0.rank_id": 0},
    "ranks": {"server_list.0.device.0.rank_id": "9"},
    "interleaved": {"server_list.0.device.1.rank_id": "2", "server_list.1.device.0.rank_id": "1"},
    "server_id": {"server_list.2.server_id": "x" * 65, "super_pod_list.1.server_list.0.server_id": "x" * 65},
    "device_id": {"server_list.0.device.0.device_id": "1"},
    "address": {"server_list.0.device.0.device_ip": "198.51.*.1"},
    "duplicate_ip": {"server_list.0.device.0.device_ip": "198.51.100.12"},
    "address_family": {"server_list.0.device.0.device_ip": "2001:db8::1"},
    "device_ip": {"server_list.0.device.0.device_ip": ""},
    "port": {"server_list.0.device.0.device_port": "70000"},
    "super_pod": {"server_list.0.device.0.super_device_id": "101"},
}
CASES = {
    **{
        f"rank_table.{name}": (lambda fault=fault: checked(changed(fault)), lambda: checked(SOUND))
        for name, fault in FAULTS.items()
    },
    "rank_table.json": (lambda: checked("// note\n" + json.dumps(SOUND)), lambda: checked(json.dumps(SOUND))),
    "rank_table.path": (lambda: installed(path="/absent/a.json.d/table.json"), installed),
    "rank_table.mode": (lambda: installed(mode="0644"), installed),
}
