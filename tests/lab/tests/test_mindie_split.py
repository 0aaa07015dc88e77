"""The stand-ins for MindIE's prefill and decode refuse what does not match."""

from __future__ import annotations

import json
from typing import Any

import pytest

from ..standins.failure import StartFailure
from ..standins.mindie import motor_config, role_call
from ..standins.mindie.global_table import GlobalTable
from ..standins.mindie.install import CLASSIC
from .harness import ADDRESS, Harness, eventually
from .mindie_inputs import spoil, valid_config, valid_global_table, valid_motor_config
from .test_mindie_containers import READY, SOURCE_CLASSIC

SERVER = "server_group_list.2.server_list.1"
NODES = "multi_node_infer_config"


@pytest.mark.parametrize(
    ("program", "path", "value", "complaint"),
    [
        ("controller", "http_server.port", "1026", "type int"),
        ("controller", "http_server.ip", "0.0.0.0", "allow_all_zero"),
        ("controller", "default_p_rate", 1, "both be 0"),
        ("controller", "digs_pp", None, "missing"),
        ("controller", f"{NODES}.p_node_config.tp_size", 32, "range"),
        ("controller", "tls_config.request_server_tls_enable", True, "certificate"),
        ("coordinator", "http_config.predict_port", 1025, "type str"),
        ("coordinator", "http_config.status_port", "1000", "range"),
        ("coordinator", "http_config.manage_ip", "npu-01", "not an IPv4"),
        ("coordinator", "digs_scheduler_config.algorithm_type", "round_robin", "goes with"),
    ],
)
def test_a_bad_motor_config_is_refused(program: str, path: str, value: object, complaint: str) -> None:
    config, check = valid_motor_config(program), getattr(motor_config, f"check_{program}")
    check(config)
    spoil(config, path, value)
    with pytest.raises(StartFailure, match=complaint):
        check(config)


@pytest.mark.parametrize(
    ("path", "value", "complaint"),
    [
        (f"{SERVER}.device.0.rank_id", None, "rank_id"),
        (f"{SERVER}.device.0.device_id", 2, "type str"),
        (f"{SERVER}.server_id", "npu-02", "not an address"),
        (f"{SERVER}.mgmt_port", "80", "1024"),
        (f"{SERVER}.server_ip", ADDRESS["npu-01"], "same server_ip and mgmt_port"),
        ("server_group_list.0.server_list", [], "coordinators"),
    ],
)
def test_a_bad_global_table_is_refused(path: str, value: object, complaint: str) -> None:
    table = valid_global_table()
    spoil(table, path, value)
    with pytest.raises(StartFailure, match=complaint):
        GlobalTable(table, valid_motor_config("controller"))


def test_dp_servers_get_their_own_ports_and_the_other_side_must_add_up() -> None:
    config, content = valid_motor_config("controller"), valid_global_table(group_each=True)
    with pytest.raises(StartFailure, match="2 or 3 groups"):
        GlobalTable(content, config)
    config[NODES]["multi_node_infer_enable"] = True
    config[NODES]["d_node_config"].update(enable_dist_dp_server=True, tp_size=1, node_machine_num=4)
    spoil(content, "server_group_list.3.deploy_server", "1")
    table = GlobalTable(content, config)
    roles = [(instance.role, instance.ports[0]) for instance in table.instances]
    assert roles == [("prefill", "1025"), ("decode", "10000"), ("decode", "10004")]
    with pytest.raises(StartFailure, match="has 2 devices"):
        table.check_sizes(table.instances[0])


def role_body(own: int, version: int = 1) -> dict[str, Any]:
    config = valid_motor_config("controller")
    config[NODES]["multi_node_infer_enable"] = version == 2
    table = GlobalTable(valid_global_table(group_each=version == 2), config)
    for number, instance in enumerate(table.instances):
        instance.id = number
    return table.role_call(table.instances[own], [table.instances[1 - own]])


@pytest.mark.parametrize(
    ("version", "path", "value"),
    [(1, "local.id", "0"), (1, "peers.0.host_ip", "npu-02"), (2, "peers.0.0.dp_inst_list.0.device.0.rank_id", None)],
)
def test_a_bad_role_call_is_refused(version: int, path: str, value: object) -> None:
    body = role_body(0, version)
    assert len(role_call.parse(body, version).local_devices) == 2
    spoil(body, path, value)
    with pytest.raises(ValueError, match=path.rpartition(".")[2]):
        role_call.parse(body, version)


def start_servers(lab: Harness) -> None:
    config = valid_config()
    config["ServerConfig"].update(inferMode="dmi", interCommTLSEnabled=False)
    for node, address in ADDRESS.items():
        lab.shell(node, "umask 027; cat > /srv/config.json", stdin=json.dumps(config))
        addresses = f"MIES_CONTAINER_IP={address} MIES_CONTAINER_MANAGEMENT_IP={address}"
        script = f"{SOURCE_CLASSIC}; {addresses} {CLASSIC.daemon} --config-file /srv/config.json; exit"
        lab.expect_log(lab.start(node, "mindie", script, "2 3"), READY)


def test_a_link_needs_true_addresses_and_sizes_and_a_live_port(lab: Harness) -> None:
    def link_after(body: object, version: int = 1) -> str:
        lab.curl(f"http://192.0.2.11:1026/v{version}/role/prefill", "--data", json.dumps(body))
        assert eventually(lambda: '"target"' in lab.curl("http://192.0.2.11:1026/v1/status").stdout)
        return str(json.loads(lab.curl("http://192.0.2.11:1026/v1/status").stdout)["linkStatus"]["peers"][0]["link"])

    start_servers(lab)
    assert "unknown status" in lab.ask("192.0.2.11:1025").stdout
    lab.curl("http://192.0.2.12:1026/v1/role/decode", "--data", json.dumps(role_body(1)))
    for version, path, value in ((1, "peers.0.device.1.device_ip", "198.51.100.99"), (2, "peers.0.0.sp_size", 2)):
        body = role_body(0, version)
        spoil(body, path, value)
        assert link_after(body, version) == "failed : 2001"
    assert '"link": "ok"' in lab.curl("http://192.0.2.11:1026/v2/status").stdout
    lab.call("fault", "npu-02", "link-down", "3")
    assert link_after(role_body(0)) == "failed : 2001"
    lab.call("heal")
    assert link_after(role_body(0)) == "ok"
    assert "req-type, req-id, d-target" in lab.ask("192.0.2.11:1025").stdout


def test_the_motor_needs_free_ports_closed_files_and_its_process_file(lab: Harness) -> None:
    def start(program: str, config: dict[str, Any], mode: str = "640") -> str:
        path = f"/srv/{program}.json"
        lab.shell("npu-01", f"cat > {path}; chmod {mode} {path}", stdin=json.dumps(config))
        variables = f"MINDIE_MS_{program.upper()}_CONFIG_FILE_PATH={path} GLOBAL_RANK_TABLE_FILE_PATH=/srv/global.json"
        prepare = f"{SOURCE_CLASSIC}; cd {CLASSIC.motor}; chmod 640 conf/*/*.json"
        return lab.start("npu-01", "mindie", f"{prepare}; {variables} bin/ms_{program}", devices="")

    start_servers(lab)
    lab.shell("npu-01", "umask 027; cat > /srv/global.json", stdin=json.dumps(valid_global_table()))
    controller, coordinator = valid_motor_config("controller"), valid_motor_config("coordinator")
    coordinator["http_config"].update(predict_ip="192.0.2.11", manage_ip="192.0.2.11")
    lab.expect_log(start("coordinator", coordinator), "192.0.2.11:1025 is occupied")
    lab.expect_log(start("controller", controller, mode="644"), "no greater than 640")

    coordinator["http_config"].update(predict_port="2025", manage_port="2026")
    controller.update(mindie_ms_coordinator_port=2026)
    entry, first = start("coordinator", coordinator), start("controller", controller)
    lab.expect_log(entry, "coordinator is ready!!!")
    assert lab.answer("192.0.2.11:2025").endswith("Prefill on npu-01, decode on npu-02.")
    lab.shell("npu-01", f"docker rm -f {first}")
    lab.expect_log(start("controller", controller), "no process file")
