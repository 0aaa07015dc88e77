import json

import pytest
import yaml
from ansible_collections.npufleet.ascend.plugins.plugin_utils._bringup.connection import read_connection

from ..planning import QWEN3_32B, mindie, plan
from .bring_up_cases import GATEWAY, Racked, bare
from .hosts_in_memory import UNREACHABLE


def hosts_in(path):
    group = yaml.safe_load(path.read_text())["ascend"]
    return {host: {**group.get("vars", {}), **(own or {})} for host, own in group["hosts"].items()}


@pytest.mark.parametrize("mask", [24, "24", "/24", "255.255.255.0", [24] * 8])
def test_a_bare_host_gets_all_settings_and_its_neighbour_none(mask):
    run = bare(device_netmask=mask, device_tls="no")()
    assert (list(run.changes), run.codes, run.failure) == (["npu-2"], [], "")
    expected = {"address": "198.51.100.108", "netmask": "255.255.255.0", "gateway": GATEWAY, "netdetect": GATEWAY}
    assert run.changes["npu-2"][7] == {**expected, "tls": False}


@pytest.mark.parametrize(
    ("variables", "code"),
    [
        *(({"device_netmask": mask}, "value.invalid") for mask in ("0.0.0.255", "255.0.255.0", 33, 0, "wide")),
        ({"device_gateway": [GATEWAY] * 3}, "host.device_count"),
        ({"device_gateway": "198.51.100.103"}, "fabric.gateway"),
        ({"device_gateway": "198.51.100.255"}, "fabric.gateway"),
        ({"device_gateway": "2001:db8::1"}, "fabric.ipv6"),
        ({"device_ips": "198.51.100.248-255", "device_gateway": None}, "fabric.bad_address"),
        ({"device_ips": ["198.51.100.101"] * 8}, "fabric.duplicate"),
        ({"hardware": "a3"}, "host.mismatch"),
    ],
)
def test_one_mistake_sets_nothing(variables, code):
    run = bare(**variables)()
    assert (run.changes, run.codes) == ({}, [code]) and code in run.failure


def test_a_serving_device_is_left_and_keeps_its_address():
    hosts = Racked()
    hosts.device("npu-1", 0)["holder"] = "process 7 runs on it"
    assert hosts.state("npu-1", device_ips="198.51.100.1-8").network().failure == ""
    run = hosts.state("npu-1", device_ips="198.51.100.101-108").network()
    assert list(run.changes["npu-1"]) == [*range(1, 8)] and "process 7" in run.failure
    run = hosts.state("npu-2", device_ips="198.51.100.1-8").network()
    assert run.changes == {} and "device 0 of npu-1 (which keeps it)" in run.failure


def test_a_setting_that_would_not_outlast_a_boot_is_set_again():
    hosts = Racked().state("npu-1", device_gateway=GATEWAY)
    hosts.device("npu-1", 3)["settings"]["saved"]["gateway"] = None
    assert list(hosts.network().changes["npu-1"]) == [3]


def test_hosts_that_are_not_asked_still_claim_their_addresses():
    hosts = Racked().state("npu-1", device_ips="198.51.100.101-108").state("npu-2", device_tls="maybe")
    assert list(hosts.network(["npu-1"]).changes) == ["npu-1"]
    assert hosts.state("npu-2", device_ips="198.51.100.108-115").network(["npu-1"]).codes == ["fabric.duplicate"]


def test_an_unreachable_host_holds_up_no_other():
    hosts = Racked().state("npu-1", device_tls=True)
    hosts.silent["npu-2"] = UNREACHABLE
    assert list(hosts.network().changes) == ["npu-1"] and "npu-2" in hosts.network().failure
    assert hosts.state("npu-2", maintenance=True).network().failure == ""


def test_the_discovered_inventory_gives_the_same_plan_and_sets_nothing(tmp_path):
    hosts, path = Racked(), tmp_path / "fleet.yml"
    hosts.set("npu-2", [2], address="203.0.113.9", netmask="255.255.0.0", gateway=None, netdetect="0.0.0.0")
    hosts.set("npu-2", [3], netdetect="198.51.100.1")
    for number, seen in enumerate(hosts.seen.values()):
        seen["npu"].update(hardware="a3", super_pod_id="7")
        for device in seen["npu"]["devices"]:
            device["super_device_id"] = str((number << 22) + device["id"])
    assert hosts.discover(path).codes == []
    first = path.read_bytes()
    hosts.variables = hosts_in(path)
    assert (hosts.network().changes, hosts.network().codes) == ({}, [])
    assert (hosts.discover(path).diff, hosts.discover(path).failure, path.read_bytes()) == ({}, "", first)
    services = {"s": mindie(nodes=2, model_config=QWEN3_32B)}
    offline, live = plan(services, hosts.variables).members(), hosts.run("preflight", services).members()
    assert [member["processes"] for member in offline] == [member["processes"] for member in live]
    tables = [text for member in (offline[0], live[0]) for text in member["files"].values() if "super_pod_list" in text]
    assert tables[0] == tables[1] and json.loads(tables[0])["version"] == "1.2"


@pytest.mark.parametrize(
    "name", ["no", "1.10", "007", "a: b #c", 'x"\\\ny:', "{{ 1 }}", "*a", "节点\U0001f600\x85", "1:30"]
)
def test_names_stay_text(tmp_path, name):
    hosts = Racked()
    hosts.variables[name], hosts.seen[name] = hosts.variables.pop("npu-2"), hosts.seen["npu-2"]
    hosts.seen[name]["npu"]["driver_version"], hosts.groups = f"1\n{name}", {name: [name]}
    hosts.discover(tmp_path / "fleet.yml")
    written = yaml.safe_load((tmp_path / "fleet.yml").read_text())
    assert set(written["ascend"]["hosts"]) == {"npu-1", name} and written[name] == {"hosts": {name: None}}


def test_a_different_file_is_replaced_only_when_asked(tmp_path):
    hosts, path = Racked(), tmp_path / "fleet.yml"
    assert hosts.discover(path, check_mode=True).diff["after"].startswith("---") and not path.exists()
    path.write_text("all:\n  vars:\n    token: hunter2\n")
    path.chmod(0o600)
    refused = hosts.discover(path)
    assert "inventory.exists" in refused.failure and "hunter2" not in refused.report and "hunter2" in path.read_text()
    assert "hunter2" not in str(hosts.discover(path, ascend_overwrite="yes").diff)
    assert "format 1" in path.read_text() and path.stat().st_mode & 0o777 == 0o600
    assert hosts.discover("").codes == ["key.missing"]


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("check_mode", [False, True])
def test_a_file_of_a_newer_format_is_never_replaced(tmp_path, overwrite, check_mode):
    hosts, path = Racked(), tmp_path / "fleet.yml"
    hosts.discover(path)
    newer = path.read_text().replace("format 1", "format 10")
    path.write_text(newer)
    run = hosts.discover(path, check_mode, ascend_overwrite=overwrite)
    assert (run.codes, run.diff, path.read_text()) == (["state.newer_format"], {}, newer)
    assert "format 10" in run.failure and run.findings[0]["fix"] == "upgrade the collection"


def test_only_the_first_comment_names_the_format(tmp_path):
    path = tmp_path / "fleet.yml"
    path.write_text("# Rack 1, format 2\n# npufleet.ascend inventory, format 2\n")
    assert Racked().discover(path, ascend_overwrite=True).codes == []


def test_a_silent_host_keeps_its_place_and_what_was_stated(tmp_path):
    hosts = Racked().state("npu-2", device_ips="198.51.100.41-48")
    hosts.silent["npu-2"] = UNREACHABLE
    assert "npu-2" in hosts.discover(tmp_path / "fleet.yml").failure
    assert hosts_in(tmp_path / "fleet.yml")["npu-2"] == hosts.variables["npu-2"]


def test_only_connection_variables_without_secrets_are_copied():
    kept = {"ansible_port": 2222, "ansible_become": True, "ansible_ssh_common_args": "-o ProxyCommand='ssh -W %h:%p j'"}
    secret = {
        "ansible_password": "p",
        "ansible_become_pass": "p",
        "ansible_ssh_extra_args": "-o ProxyCommand='ncat --proxy-auth u:p %h %p'",
        "ansible_user": "{{ vault_user }}",
        "ansible_host": object(),
    }
    connection = read_connection(
        {**kept, **secret, "token": "t", "ansible_private_key_file": "{{ d }}/k"}, lambda _: "/k"
    )
    assert connection.variables == {**kept, "ansible_private_key_file": "/k"}
    assert set(connection.withheld) == set(secret)


def test_hosts_outside_the_fleet_keep_their_groups_and_connections(tmp_path):
    hosts = Racked()
    hosts.groups = {"ascend": ["npu-1", "npu-2"], "ascend_monitoring": ["watch"], "ungrouped": ["storage"]}
    hosts.variables["watch"] = {"ansible_host": "192.0.2.50"}
    hosts.variables["storage"] = {"ansible_user": "data", "ansible_password": "hunter2"}
    assert hosts.discover(tmp_path / "fleet.yml").codes == []
    written = yaml.safe_load((tmp_path / "fleet.yml").read_text())
    assert list(written["ascend"]["hosts"]) == ["npu-1", "npu-2"]
    assert written["ascend_monitoring"] == {"hosts": {"watch": {"ansible_host": "192.0.2.50"}}}
    assert written["ungrouped"] == {"hosts": {"storage": {"ansible_user": "data"}}}
