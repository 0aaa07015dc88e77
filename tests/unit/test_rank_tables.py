import json

import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.npufleet.ascend.plugins.filter.rank_table import rank_table
from ansible_collections.npufleet.ascend.plugins.filter.rank_table_findings import rank_table_findings

from ..planning import PUBLISHED, fleet
from .rank_table_cases import FAULTS, PODS, changed


def devices(table):
    return [tuple(device.values()) for server in table["server_list"] for device in server["device"]]


def test_uneven_hosts_with_gaps_get_consecutive_ranks_in_the_order_given():
    hostvars = {
        "small": {"ascend_address": "2001:DB8::2", "ascend_device_ips": {5: "2001:db8:1::5"}},
        "large": {"ansible_host": "2001:db8::1", "ascend_devices": "0,1,4", "ascend_device_ips": "2001:db8:2::9-b"},
    }
    table = rank_table(["small", "large"], hostvars)

    assert [server["server_id"] for server in table["server_list"]] == ["2001:db8::2", "2001:db8::1"]
    assert devices(table) == [
        ("5", "2001:db8:1::5", "0"),
        ("0", "2001:db8:2::9", "1"),
        ("1", "2001:db8:2::a", "2"),
        ("4", "2001:db8:2::b", "3"),
    ]
    assert (table["version"], table["server_count"], table["status"]) == ("1.0", "2", "completed")


def test_super_pod_ids_select_version_1_2():
    table = rank_table(list(PODS), PODS, devices=[1])

    assert table["version"] == "1.2"
    assert devices(table) == [("1", f"198.51.100.{n}2", f"{n}01", str(n - 1)) for n in (1, 2, 3)]
    assert table["super_pod_list"] == [
        {"super_pod_id": "0", "server_list": [{"server_id": "192.0.2.1"}, {"server_id": "192.0.2.2"}]},
        {"super_pod_id": "7", "server_list": [{"server_id": "192.0.2.3"}]},
    ]


def test_facts_fill_in_where_the_inventory_is_silent():
    def facts(ip):
        device = {"id": 3, "ip": ip, "ipv6": None, "super_device_id": None, "memory_total_mb": 65536}
        return {"ansible_facts": {"ascend": {"hardware": "a2", "devices": [device]}}}

    table = rank_table(["a", "b"], {"a": facts("198.51.100.1"), "b": facts("198.51.100.2")})
    assert devices(table) == [("3", "198.51.100.1", "0"), ("3", "198.51.100.2", "1")]


@pytest.mark.parametrize(
    ("hosts", "hostvars", "reason"),
    [
        (["npu-1", "b"], {**fleet(1), "b": {}}, "b: the rank table needs the addresses"),
        (["npu-1", "npu-2"], fleet(2, ascend_device_ips="198.51.100.1-8"), "given twice"),
        (["a", "c", "b"], PODS, "not next to each other"),
        (["a", "npu-1"], {**PODS, **fleet(1)}, "ascend_super_pod_id"),
        (["npu-9"], fleet(1), "npu-9 is not in hostvars"),
        ("npu-1", fleet(1), "give a list"),
    ],
)
def test_the_filter_fails_with_the_reason(hosts, hostvars, reason):
    with pytest.raises(AnsibleFilterError, match=reason):
        rank_table(hosts, hostvars)


@pytest.mark.parametrize(("name", "fault"), FAULTS.items(), ids=FAULTS)
def test_each_fault_is_the_only_finding_in_data_and_in_text(name, fault):
    for form in (changed(fault), json.dumps(changed(fault))):
        assert [finding["code"] for finding in rank_table_findings(form)] == [f"rank_table.{name}"]


@pytest.mark.parametrize(
    "junk", ["{", "// comment\n{}", "[]", None, 7, {"server_list": [7]}, "[" * 100000], ids=range(7)
)
def test_junk_is_an_error_finding(junk):
    assert [finding["level"] for finding in rank_table_findings(junk)] == ["error"]


@pytest.mark.parametrize("sample", sorted(PUBLISHED.glob("samples/ranktable/*.json")), ids=lambda path: path.stem)
def test_published_tables(sample):
    errors = [finding for finding in rank_table_findings(sample.read_text()) if finding["level"] == "error"]
    assert bool(errors) == any(word in sample.name for word in ("masked", "gap")), errors


def found(table):
    return [f"{finding['level']} {finding['code']}" for finding in rank_table_findings(table)]


def without(table, key):
    return {name: value for name, value in table.items() if name != key}


FIRST, SECOND = "server_list.0.device.0", "server_list.0.device.1"


@pytest.mark.parametrize(
    ("table", "finding"),
    [
        (without(changed({"version": "1.0"}), "server_count"), "warning rank_table.server_count"),
        (without(changed({}), "super_pod_list"), "warning rank_table.super_pod"),
        ({"status": "completed", "group_count": "1", "group_list": [{}]}, "warning rank_table.version"),
        (changed({f"{FIRST}.host_port": "16665", f"{SECOND}.host_port": "16665"}), "warning rank_table.port"),
        (changed({f"{FIRST}.backup_device_ip": "198.51.100.11"}), "warning rank_table.address"),
        (changed({f"{FIRST}.backup_device_ip": "198.51.100.22"}), "warning rank_table.address"),
        (
            changed({f"{FIRST}.backup_device_port": "16666", f"{SECOND}.device_port": "16666"}),
            "warning rank_table.port",
        ),
        (
            changed({"server_list.2.server_id": "3", "super_pod_list.1.server_list.0.server_id": 3}),
            "error rank_table.type",
        ),
    ],
)
def test_further_faults(table, finding):
    assert found(table) == [finding]


def test_one_super_pod_needs_no_device_addresses_and_stays_off_the_host_nics():
    hostvars = {name: {**without(PODS[name], "ascend_device_ips"), "ascend_devices": "0-1"} for name in "ab"}
    table = rank_table(["a", "b"], hostvars)
    assert (found(table), [server.get("host_ip") for server in table["server_list"]]) == ([], [None, None])
    assert found(without(table, "super_pod_list")) == ["warning rank_table.super_pod"]

    table["server_list"][0]["host_ip"] = "192.0.2.1"
    assert found(table) == ["error rank_table.device_ip"]
    table["server_list"][1]["host_ip"] = "192.0.2.2"
    assert found(table) == ["warning rank_table.device_ip"]
