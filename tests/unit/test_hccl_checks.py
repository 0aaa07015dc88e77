import pytest

from ..planning import fleet, mindie, plan_one
from .hosts_in_memory import Hosts

BOX16 = fleet(1, 16, ascend_hardware="a2")


@pytest.mark.parametrize(
    ("hosts", "keys", "errors", "warnings"),
    [
        (BOX16, {"devices": "4-11"}, ["devices.topology"], []),
        (BOX16, {"devices": "4-11", "env": {"HCCL_INTRA_ROCE_ENABLE": 1}}, [], []),
        (BOX16, {"devices": "0-3,8-11"}, [], []),
        (BOX16, {"devices": "8-11"}, [], []),
        (fleet(1, 16), {"devices": "1-2"}, [], ["devices.topology"]),
        (fleet(1, 16), {"devices": "6-9"}, [], []),
        (
            fleet(1, ascend_hardware="310p"),
            {"parallel": {"moe_ep": 8}, "args": "--dtype auto"},
            [],
            ["devices.topology"],
        ),
        (1, {"env": {"HCCL_CONNECT_TIMEOUT": 7201}}, ["value.range"], []),
        (1, {"env": {"HCCL_CONNECT_TIMEOUT": 120}}, [], []),
    ],
)
def test_devices_and_variables(hosts, keys, errors, warnings):
    planned = plan_one(mindie(**keys), hosts)
    assert (planned.errors, [code for code in planned.warnings if code != "model.unknown"]) == (errors, warnings)


@pytest.mark.parametrize("shares", [True, False])
def test_sharing_a_device_wants_driver_25(shares):
    hosts = Hosts(1)
    hosts.seen["npu-1"]["npu"]["driver_version"] = "24.1.0"
    assert ("driver.old" in hosts.run("preflight", {"s": mindie(share_devices=shares)}).warnings) == shares


@pytest.mark.parametrize(
    ("mode", "user", "is_refused"), [(0o755, "1000", True), (0o750, "1000", False), (0o755, "0", False)]
)
def test_mindie_wants_a_closed_directory_unless_it_is_root(mode, user, is_refused):
    hosts = Hosts(1)
    hosts.inspected["npu-1"]["weights"].update(config_uid=1000, directory_uid=1000, directory_mode=mode)
    service = mindie(container={"user": user}, engine_version="3.0.0")
    assert ("mindie.file_mode" in hosts.run("preflight", {"s": service}).errors) == is_refused
