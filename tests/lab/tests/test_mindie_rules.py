"""The MindIE stand-in refuses the files that MindIE refuses."""

from __future__ import annotations

import json
import os
from pathlib import Path

import pytest

from ..standins.driver import Device, Driver
from ..standins.failure import StartFailure
from ..standins.mindie import files, workers
from ..standins.mindie.config import Config
from ..standins.mindie.rank_table import RankTable
from .mindie_inputs import spoil, valid_config, valid_rank_table

pytestmark = pytest.mark.usefixtures("scratch_home")

DEPLOY = "BackendConfig.ModelDeployConfig"
MODEL = f"{DEPLOY}.ModelConfig.0"
SCHEDULE = "BackendConfig.ScheduleConfig"


@pytest.mark.parametrize(
    ("path", "value", "complaint"),
    [
        ("ServerConfig.port", "1025", "type int"),
        ("ServerConfig.port", 80, "range"),
        ("ServerConfig.port", 1120, "multiNodesInferPort"),
        ("ServerConfig.httpsEnabled", 0, "type bool"),
        ("ServerConfig.maxLinkNum", True, "type int"),
        ("ServerConfig.metricsPort", None, "missing compulsory field"),
        ("ServerConfig.metricsPort", 1025, "metricsPort"),
        ("ServerConfig.ipAddress", "0.0.0.0", "allowAllZeroIpListening"),
        ("ServerConfig.ipAddress", "npu-01", "not an IPv4"),
        ("BackendConfig.npuDeviceIds", [[0, 0]], "distinct"),
        (f"{MODEL}.worldSize", 16, "worldSize"),
        (f"{MODEL}.modelName", "Qwen/Qwen3", "modelName"),
        (f"{MODEL}.modelWeightPath", "/data/../etc", "modelWeightPath"),
        (f"{MODEL}.dp", -1, "range"),
        (f"{SCHEDULE}.cacheBlockSize", 256, "range"),
        (f"{SCHEDULE}.maxPrefillTokens", 1024, "maxInputTokenLen"),
        (f"{SCHEDULE}.maxPrefillBatchSize", 201, "maxBatchSize"),
        (f"{SCHEDULE}.maxPreemptCount", 1, "cpuMemSize"),
    ],
)
def test_a_bad_config_is_refused(path: str, value: object, complaint: str) -> None:
    config = valid_config()
    spoil(config, path, value)
    with pytest.raises(StartFailure, match=complaint):
        Config(config, 3)


@pytest.mark.parametrize(
    ("path", "value"),
    [(f"{DEPLOY}.truncation", 0), (f"{SCHEDULE}.maxBatchSize", 6000), (f"{MODEL}.backendType", "torch")],
)
def test_only_version_3_takes_its_new_values(path: str, value: object) -> None:
    config = valid_config()
    spoil(config, path, value)
    assert Config(config, 3).port == 1025
    with pytest.raises(StartFailure, match="Checking Config Failed"):
        Config(config, 2)


@pytest.mark.parametrize(
    "sizes",
    [{"tp": 4}, {"dp": 2, "tp": 8}, {"dp": 2, "cp": 2, "tp": 4, "moe_tp": 16}, {"sp": 4}, {"moe_ep": 4, "moe_tp": 2}],
)
def test_parallel_sizes_that_do_not_add_up_are_refused(sizes: dict[str, int]) -> None:
    with pytest.raises(StartFailure):
        workers.parallel_sizes(sizes, world=16, per_node=8)


def test_parallel_sizes_need_not_be_powers_of_two() -> None:
    assert workers.parallel_sizes({"dp": 3, "tp": 8, "moe_tp": 1, "moe_ep": 24}, world=24, per_node=8)["dp"] == 3


@pytest.mark.parametrize(
    "parameters", ['{"plugin_type": "mtp", "num_speculative_tokens": 6}', '{"plugin_type": "splitfuse"}', "mtp"]
)
def test_bad_plugin_parameters_are_refused(parameters: str) -> None:
    config = valid_config()
    spoil(config, f"{MODEL}.plugin_params", parameters)
    with pytest.raises(StartFailure, match="plugin"):
        workers.check_plugins(Config(config, 2))


def test_file_checks(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    path, link = tmp_path / "config.json", tmp_path / "link.json"
    path.write_text("{}")
    link.symlink_to(path)
    path.chmod(0o644)
    with pytest.raises(StartFailure, match="required no greater than 640"):
        files.read_guarded(str(path), 2)
    with pytest.raises(StartFailure, match="is a link"):
        files.read_guarded(str(link), 2)
    path.chmod(0o640)
    os.chown(path, 1000, 0)
    monkeypatch.setenv("MINDIE_CHECK_INPUTFILES_PERMISSION", "0")
    assert files.read_guarded(str(path), 2) == "{}"
    with pytest.raises(StartFailure, match="owner id diff"):
        files.read_guarded(str(path), 3)


def devices_from(table: object, hardware: str = "a2") -> list[int]:
    devices = [Device.from_fields({"id": n, "address": f"198.51.100.{11 + n}"}) for n in (2, 3)]
    driver = Driver("npu-01", 1, hardware, devices)
    return [device.id for device in RankTable(json.dumps(table)).check_for_hccl(driver, devices)]


@pytest.mark.parametrize(
    ("path", "value", "complaint"),
    [
        ("server_count", 2, "Ranktable file is invalid"),
        ("server_count", "3", "server_count"),
        ("version", None, "EI0014"),
        ("server_list.0.server_id", "npu-01", "server_id"),
        ("server_list.1.container_ip", None, "container_ip"),
        ("server_list.0.container_ip", "192.0.2.99", "no entry for this node"),
        ("server_list.0.device.0.device_ip", "", "device_ip is invalid in ranktable file"),
        ("server_list.0.device.0.device_ip", "198.51.100.99", "HcclCommPrepare fail"),
        ("server_list.0.device.0.device_id", "0", "physical id"),
        ("server_list.1.device.0.rank_id", "1", "rank_ids"),
        ("server_list.1.device.0.device_ip", "198.51.100.13", "repeated"),
    ],
)
def test_a_bad_rank_table_is_refused(path: str, value: object, complaint: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("MIES_CONTAINER_IP", "192.0.2.11")
    table = valid_rank_table()
    assert devices_from(table) == [2, 3]
    spoil(table, path, value)
    with pytest.raises(StartFailure, match=complaint):
        devices_from(table)


def test_super_device_ids_must_be_the_drivers(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("MIES_CONTAINER_IP", "192.0.2.11")
    table = valid_rank_table()
    members = [{"server_id": server["server_id"]} for server in table["server_list"]]
    table.update(version="1.2", super_pod_list=[{"super_pod_id": "0", "server_list": members}])
    spoil(table, "server_list.0.device.0.super_device_id", "4456450")
    spoil(table, "server_list.0.device.1.super_device_id", "4521987")
    assert devices_from(table, "a3") == [2, 3]
    spoil(table, "server_list.0.device.1.super_device_id", "3")
    with pytest.raises(StartFailure, match="super_device_id"):
        devices_from(table, "a3")
