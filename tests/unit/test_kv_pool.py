import json
import subprocess

import pytest

from ..planning import env, file_named_by, flags, fleet, mindie, plan, plan_one, vllm
from .hosts_in_memory import Hosts
from .kv_pool_cases import POOLED
from .simulated_fleet import SimulatedFleet
from .update_cases import revised, serving

STORE = {"kv_connector": "AscendStoreConnector", "kv_role": "kv_both"}


def transfer(member):
    return json.loads(flags(member["processes"][0])["kv-transfer-config"])


def test_every_replica_is_led_to_the_master():
    planned = plan_one(vllm(kv_pool={"memory_gib": 8, "host": "npu-2"}, env={"ASCEND_CONNECT_TIMEOUT": 30000}), 2)
    *engines, master = planned.replicas()
    assert planned.findings == [] and (master["name"], master["role"]) == ("s-npu-2-pool", "pool")
    given = flags(master["members"][0]["processes"][0])
    assert master["members"][0]["container"]["devices"] == [] and given["default_kv_lease_ttl"] == "31000"
    assert planned.data["services"]["s"]["endpoints"] == ["http://192.0.2.1:8000", "http://192.0.2.2:8000"]
    for member in (replica["members"][0] for replica in engines):
        file = file_named_by(member, "MOONCAKE_CONFIG_PATH")
        assert (file["master_server_address"], file["global_segment_size"]) == (f"192.0.2.2:{given['port']}", 8 << 30)
        assert transfer(member).items() >= {**STORE, "kv_load_failure_policy": "recompute"}.items()
        assert any("hccn.conf" in mount for mount in member["container"]["mounts"])
    assert len({env(replica["members"][0])["PYTHONHASHSEED"] for replica in engines}) == 1


@pytest.mark.parametrize(
    ("hardware", "version", "connector", "variable"),
    [
        ("a2", "0.11.0", "MooncakeConnectorStoreV1", "ACL_OP_INIT_MODE"),
        ("a3", "0.13.0", "AscendStoreConnector", "ASCEND_BUFFER_POOL"),
        ("a2", "0.23.0", "AscendStoreConnector", "HCCL_INTRA_ROCE_ENABLE"),
        ("a3", "0.30.0", "AscendStoreConnector", "ASCEND_ENABLE_USE_FABRIC_MEM"),
        ("950", "0.23.0", "AscendStoreConnector", "ASCEND_LOCAL_COMM_RES"),
    ],
)
def test_each_release_and_chip_gets_its_own(hardware, version, connector, variable):
    (member,) = plan_one(vllm(kv_pool={}, engine_version=version), {"npu-1": {"ascend_hardware": hardware}}).members()
    assert transfer(member)["kv_connector"] == connector and variable in env(member)
    assert ("kv_load_failure_policy" in transfer(member)) == (version > "0.21")


def test_with_prefill_and_decode_it_comes_after_their_connector():
    planned = plan_one(vllm(kv_pool={}, prefill={"hosts": "npu-1"}, decode={"hosts": "npu-2"}), 2)
    assert planned.errors == [] and [r["role"] for r in planned.replicas()] == ["prefill", "decode", "router", "pool"]
    for replica, role in zip(planned.replicas(), ("kv_producer", "kv_consumer")):
        config = transfer(replica["members"][0])
        listed = [(own["kv_connector"], own["kv_role"]) for own in config["kv_connector_extra_config"]["connectors"]]
        assert (config["kv_connector"], config["kv_role"]) == ("MultiConnector", role)
        assert listed == [("MooncakeConnectorV1", role), ("AscendStoreConnector", role)]


def test_settings_in_args_are_kept_beside_the_key():
    args = {"kv-transfer-config": {**STORE, "kv_connector_extra_config": {"load_async": True}}}
    extra = transfer(plan_one(vllm(kv_pool={}, args=args)).members()[0])["kv_connector_extra_config"]
    assert extra == {"backend": "mooncake", "lookup_rpc_port": "0", "load_async": True}


@pytest.mark.parametrize(
    ("service", "codes"),
    [
        (vllm(args={"kv-transfer-config": STORE}), {"vllm.feature", "kv_pool.setting"}),
        (vllm(kv_pool={}, env={"MOONCAKE_MASTER": "192.0.2.9:1"}), {"args.computed"}),
        (vllm(kv_pool={}, env={"ASCEND_ENABLE_USE_FABRIC_MEM": 1}), {"kv_pool.setting"}),
        (vllm(kv_pool={"memory_gib": 1.5}), {"value.invalid"}),
        (vllm(kv_pool={"host": "all"}), {"value.invalid"}),
        (mindie(kv_pool={}), {"key.unsupported"}),
    ],
)
def test_a_mistake_is_named(service, codes):
    assert {finding["code"] for finding in plan({"s": service}, fleet(2)).findings} == codes


def test_the_master_starts_first_and_outlasts_an_update():
    simulated = serving()
    run = simulated.play("deploy", POOLED)
    assert run.errors == [] and [[c.role for c in wave] for wave in run.decision.work.waves] == [
        ["pool"],
        ["mixed"] * 2,
    ]
    master = simulated.containers["npu-1", "s-npu-1-pool"].id
    for seen in simulated.seen.values():
        seen["images"]["example.com/new:v0.23.0"] = "another-id"
    assert simulated.play("deploy", revised(POOLED, image="example.com/new:v0.23.0", args="--seed 1")).errors == []
    assert simulated.play("rollback", POOLED, ascend_only="s").errors == []
    assert simulated.containers["npu-1", "s-npu-1-pool"].id == master


def test_an_engine_that_hangs_while_the_master_is_away_is_not_replaced():
    hosts = Hosts(2).deployed(POOLED).stop("npu-1", 1)
    hosts.container("npu-2")["verdict"]["state"] = "silent"
    assert hosts.run("deploy", POOLED).waves == [["discarded s-npu-1-pool", "start s-npu-1-pool"]]
    assert "none is restarted" in hosts.run("status", POOLED).said("kv_pool.master")


def seeds(image_id="image-id", **keys):
    hosts, service = Hosts(2), vllm(kv_pool={}, **keys)
    for seen in hosts.seen.values():
        seen["images"][service["image"]] = image_id
    replicas = [
        replica for replica in hosts.run("deploy", {"s": service}).replicas() if replica["members"][0]["devices"]
    ]
    return {env(replica["members"][0])["PYTHONHASHSEED"] for replica in replicas}


@pytest.mark.parametrize(
    ("change", "shares_entries"),
    [
        ({"model": "/data/new/m"}, False),
        ({"revision": "2"}, False),
        ({"image_id": "another"}, False),
        ({"parallel": {"tp": 4, "pp": 2}}, False),
        ({"args": "--dtype float16"}, False),
        ({"args": "--max-num-seqs 7"}, True),
        ({"image": "mirror.example.com/vllm-ascend:v0.23.0"}, True),
        ({"env": {"PYTHONHASHSEED": 0}}, True),
    ],
    ids=str,
)
def test_an_update_that_changes_the_entries_finds_none_of_the_old(change, shares_entries):
    (before,), (after,) = seeds(), seeds(**change)
    assert (before == after) == shares_entries and 0 <= int(after) < 2**32


def test_the_seed_follows_the_build_and_not_a_hosts_tag():
    """npu-2 gets its build by digest, and so has no tag. Then the tag moves on npu-1."""
    fleet, services = SimulatedFleet(2), {"s": vllm(kv_pool=True)}
    image = services["s"]["image"]
    fleet.seen["npu-1"]["images"][image], fleet.seen["npu-2"]["images"][image] = "build-1", None
    assert fleet.play("deploy", services).errors == []
    engines = [leader for leader in fleet.leaders() if leader.identity["devices"]]
    assert len(engines) == 2 and len({env(leader.spec)["PYTHONHASHSEED"] for leader in engines}) == 1
    fleet.seen["npu-1"]["images"][image] = "build-2"
    assert fleet.play("deploy", services).decision.work.agenda.changes == []


def test_the_sides_share_a_seed_and_another_than_the_guides_is_kept():
    assert len(seeds(prefill={"hosts": "npu-1"}, decode={"hosts": "npu-2", "parallel": {"tp": 4}})) == 1
    assert seeds(env={"PYTHONHASHSEED": 7}) == {"7"}


def test_on_a2_the_pool_replaces_a_recipes_choice_of_pcie():
    planned = plan_one({"recipe": "deepseek-r1-w8a8", "engine": "vllm", "model": "/data/m", "kv_pool": True}, 2)
    variables = env(planned.members()[0])
    assert variables["HCCL_INTRA_ROCE_ENABLE"] == "1" and "HCCL_INTRA_PCIE_ENABLE" not in variables


def test_a_pool_of_ones_own_is_warned_of_roce_that_is_off():
    variables = {"MOONCAKE_CONFIG_PATH": "/m", "PYTHONHASHSEED": 0, "HCCL_INTRA_ROCE_ENABLE": 0}
    assert "ROCE_ENABLE=1" in plan_one(vllm(args={"kv-transfer-config": STORE}, env=variables)).said("kv_pool.setting")


def test_kimis_linear_attention_is_not_told_to_recompute():
    config = {"model_type": "kimi_linear", "linear_attn_config": {"full_attn_layers": [4]}}
    assert "kv_load_failure_policy" not in transfer(plan_one(vllm(kv_pool={}, model_config=config)).members()[0])


@pytest.mark.parametrize(
    ("reserved", "free", "is_used"), [(8192, 4096, True), (8192, 4095, False), (4096, 4096, False)]
)
def test_huge_pages_are_used_only_if_the_host_has_enough_at_the_start(tmp_path, reserved, free, is_used):
    planned = plan_one(vllm(kv_pool={}, parallel={"tp": 4}, engine_version="0.35.0"))
    (tmp_path / "nr_hugepages").write_text(f"{reserved}\n")
    (tmp_path / "free_hugepages").write_text(f"{free}\n")
    prepare = next(planned.decision.plan.replicas()).members[0].launch.prepare
    script = (
        prepare.replace("/sys/kernel/mm/hugepages/hugepages-2048kB", str(tmp_path)) + "printenv MC_STORE_USE_HUGEPAGE"
    )
    assert (subprocess.run(["bash", "-c", script], capture_output=True).returncode == 0) == is_used
