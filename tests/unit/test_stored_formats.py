"""What a release stored must open in every later one, and upgrading must restart nothing. Never edit these values."""

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._containers import labels
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.service import DEFAULTS

from ..planning import mindie, vllm
from .fastdeploy_cases import fastdeploy
from .hosts_in_memory import Hosts
from .sglang_cases import sglang

SIDES = {"prefill": {"hosts": "npu-1"}, "decode": {"hosts": "npu-2"}}
LORAS = {"sql": "/data/loras/sql"}
LABELS_1 = {
    "ascend_format": "1",
    "ascend_owner": "default",
    "ascend_service": "s",
    "ascend_replica": "s-npu-1-0",
    "ascend_generation": "0123456789abcdef",
    "ascend_members": '["npu-1","npu-2"]',
    "ascend_devices": "[0,1]",
    "ascend_ports": "[7100,8000]",
    "ascend_endpoints": '["http://192.0.2.1:8000"]',
    "ascend_shared": "false",
    "ascend_launcher": '["192.0.2.1",7100]',
}


def kept(hosts, service):
    """Deploys with the first release's defaults, and shows that today's deploy leaves that alone."""
    hosts.deployed({"s": service}, defaults=1)
    assert hosts.run("deploy", {"s": service}).waves == []
    codes = [finding["code"] for finding in hosts.run("status", {"s": service}).findings]
    # The first release closed no port, and closing one restarts nothing.
    assert [code for code in codes if "replica" in code and code != "replica.open"] == ["replica.old_defaults"]
    return hosts


def test_the_next_change_brings_the_newest_defaults():
    run = kept(Hosts(1), vllm()).run("deploy", {"s": vllm(revision="2")})
    assert {spec["identity"]["defaults"] for _, spec in run.specs} == {DEFAULTS}


def test_damaged_files_are_repaired_under_the_defaults_that_the_replica_has():
    hosts = kept(Hosts(1), vllm())
    hosts.container("npu-1")["damage"] = {"files": ["spec.json"], "can_repair": False}
    for job in ("deploy", "restart"):
        ((_, spec),) = hosts.run(job, {"s": vllm()}).specs
        assert spec["identity"]["generation"] == hosts.container("npu-1")["identity"]["generation"]


def test_labels_of_format_1_are_read():
    identity = labels.decode(LABELS_1, "ascend-s-npu-1-0")
    assert (identity["members"], identity["devices"], identity["generation"]) == (
        ["npu-1", "npu-2"],
        [0, 1],
        "0123456789abcdef",
    )
    assert identity["defaults"] == 1 and labels.encode(identity) == LABELS_1
    assert labels.decode(LABELS_1, "made-from-a-committed-image") is None


@pytest.mark.parametrize(
    ("service", "generation"),
    [
        (mindie(), "a855ad86b0096522"),
        (mindie(nodes=2, parallel={"dp": 2}, args="--enable-prefix-caching --dtype half"), "dfb849ddff85cd6f"),
        (vllm(secret_env={"KEY": "value"}, setup="true"), "beb777a787feee5e"),
        (vllm(parallel={"tp": 8, "dp": 2}), "5c57eee341d5eb0a"),
        (vllm(nodes=2), "d5b88f0b12331ac2"),
        (vllm(nodes=2, executor="ray"), "33a848e4dcf122b7"),
        (sglang(), "509b5cdc9358cd0d"),
        (sglang(nodes=2), "f349702f0c1d7804"),
        (fastdeploy(), "cb9ae551408cb96e"),
        (fastdeploy(parallel={"tp": 4}), "2d50b6871b0f440c"),
    ],
)
def test_an_unchanged_service_keeps_its_generation(service, generation):
    assert kept(Hosts(2), service).container("npu-1")["identity"]["generation"] == generation


@pytest.mark.parametrize(
    ("service", "generation"),
    [
        (vllm(loras=LORAS), "1ed6794d0243bb10"),
        (mindie(loras=LORAS), "05554f7911dcf17f"),
        (mindie(loras=LORAS, engine_version="3.0.0"), "16e9df6c924023a5"),
    ],
)
def test_a_service_with_adapters_keeps_its_generation(service, generation):
    hosts = Hosts(1)
    hosts.seen["npu-1"]["adapters"] = {LORAS["sql"]: {"config": {"r": 8}, "width": 5120, "problem": None}}
    assert kept(hosts, service).container("npu-1")["identity"]["generation"] == generation


@pytest.mark.parametrize(
    ("service", "prefill", "decode", "pairing"),
    [
        (vllm(**SIDES), "c8a860823ad53535", "03a0bc0df94709a1", {"router": "ef6b9c9e42542ea3"}),
        (sglang(**SIDES), "d31ea2565bdd64ef", "5dd8b02df0f45418", {"router": "459e64787a06d6a4"}),
        (
            mindie(**SIDES),
            "7507cf73a335ef01",
            "87fbe04ac5d38a55",
            {"router": "4704f75d54ddb6b3", "controller": "13ce6f9ec37cbd77"},
        ),
        (fastdeploy(**SIDES, args={"scheduler-host": "192.0.2.100"}), "3d1407ec4f057d20", "c0c0b50ea332b033", {}),
    ],
)
def test_each_part_of_a_split_service_keeps_its_name_and_generation(service, prefill, decode, pairing):
    hosts = kept(Hosts(2), service).seen.values()
    assert {found["name"]: found["identity"]["generation"] for host in hosts for found in host["members"]} == {
        "ascend-s-npu-1-0": prefill,
        "ascend-s-npu-2-0": decode,
        **{f"ascend-s-npu-1-{role}": generation for role, generation in pairing.items()},
    }


# The services of the tests above, and a service for each default that a later version changes.
SERVICES = {
    "mindie": mindie(),
    "mindie on two hosts": mindie(nodes=2, parallel={"dp": 2}, args="--enable-prefix-caching --dtype half"),
    "mindie with two replicas on a host": mindie(parallel={"tp": 4}),
    "mindie 3.0": mindie(engine_version="3.0.0"),
    "mindie split": mindie(**SIDES),
    "vllm": vllm(secret_env={"KEY": "value"}, setup="true"),
    "vllm with dp": vllm(parallel={"tp": 8, "dp": 2}),
    "vllm on two hosts": vllm(nodes=2),
    "vllm with ray": vllm(nodes=2, executor="ray"),
    "vllm with sleep": vllm(args="--enable-sleep-mode"),
    "vllm with a pool": vllm(kv_pool=True),
    "vllm with a pool and a guide's variables": vllm(
        kv_pool=True, env={"HCCL_INTRA_PCIE_ENABLE": 1, "HCCL_INTRA_ROCE_ENABLE": 0, "PYTHONHASHSEED": 0}
    ),
    "vllm split": vllm(**SIDES),
    "vllm split by layers": vllm(**SIDES, connector="layerwise"),
    "sglang with no_proxy": sglang(env={"no_proxy": "localhost"}),
    "mindie with visible devices": mindie(devices="4-7", env={"ASCEND_RT_VISIBLE_DEVICES": "0,1,2,3"}),
    "sglang": sglang(),
    "sglang on two hosts": sglang(nodes=2),
    "sglang split": sglang(**SIDES),
    "fastdeploy": fastdeploy(),
    "fastdeploy split": fastdeploy(**SIDES, args={"scheduler-host": "192.0.2.100"}),
}
# By version of the defaults and service: the generation of each replica.
GENERATIONS = {
    2: {
        "mindie": ["a855ad86b0096522", "e34be2b47547aa00"],
        "mindie on two hosts": ["dfb849ddff85cd6f"],
        "mindie with two replicas on a host": [
            "1e4b2a8cc74d70ee",
            "3e558c0fafb7cb8b",
            "97d2aaec5fe31a86",
            "c602f1865807a431",
        ],
        "mindie 3.0": ["66416007fa7abb67", "675b07ad0be3f37b"],
        "mindie split": ["13ce6f9ec37cbd77", "4704f75d54ddb6b3", "7507cf73a335ef01", "87fbe04ac5d38a55"],
        "vllm": ["4ec198740b76ccec", "f7c15857c9ab2fcc"],
        "vllm with dp": ["8f8ce100aa813686"],
        "vllm on two hosts": ["8b3e30d69803cc81"],
        "vllm with ray": ["33a848e4dcf122b7"],
        "vllm with sleep": ["30ae66d7619d8e50", "9d31f243753f3db9"],
        "vllm with a pool": ["2587b253d84ab01d", "79650b5a0e508d73", "8842e869d402bc05"],
        "vllm with a pool and a guide's variables": ["79650b5a0e508d73", "b86e4f9376c26d16", "fd284fb7c12a0e09"],
        "vllm split": ["19c330009fc51045", "705655a17a91ac85", "ef6b9c9e42542ea3"],
        "vllm split by layers": ["327c4ecd42cee6ad", "da14d9fa18cdbc20", "ea1ff44c317d4a25"],
        "sglang with no_proxy": ["17eb81d25f3b9af1", "c8d9da31206398d9"],
        "mindie with visible devices": ["0c9b364b534702d9", "88bb350a022a59da"],
        "sglang": ["509b5cdc9358cd0d", "ab19287bf6fead5d"],
        "sglang on two hosts": ["f349702f0c1d7804"],
        "sglang split": ["459e64787a06d6a4", "5dd8b02df0f45418", "d31ea2565bdd64ef"],
        "fastdeploy": ["9c9e5af7de7b2ba0", "cb9ae551408cb96e"],
        "fastdeploy split": ["3d1407ec4f057d20", "c0c0b50ea332b033"],
    },
    3: {
        "mindie": ["2520eea2c10d633e", "dfbf01f3e5a91247"],
        "mindie on two hosts": ["b59a4e7cb18053c4"],
        "mindie with two replicas on a host": [
            "17b6c115898894a3",
            "4c525f1863e53d61",
            "803f6c38d2c0738d",
            "da8e85da07fa9281",
        ],
        "mindie 3.0": ["5920c95fa6452d24", "e53f0e7411cefe26"],
        "mindie split": ["0a1e8fc68514e540", "13ce6f9ec37cbd77", "4704f75d54ddb6b3", "51f1ed078a226d22"],
        "vllm": ["4ec198740b76ccec", "f7c15857c9ab2fcc"],
        "vllm with dp": ["8f8ce100aa813686"],
        "vllm on two hosts": ["8b3e30d69803cc81"],
        "vllm with ray": ["33a848e4dcf122b7"],
        "vllm with sleep": ["8bc353de6aa0aaa4", "ce46dcb190654be3"],
        "vllm with a pool": ["0e8946ea29929686", "79650b5a0e508d73", "d23650f2ddaccbca"],
        "vllm with a pool and a guide's variables": ["0e8946ea29929686", "79650b5a0e508d73", "d23650f2ddaccbca"],
        "vllm split": ["19c330009fc51045", "55b389f0ad447190", "705655a17a91ac85"],
        "vllm split by layers": ["79db4c79f91c669a", "7ea15abaf444cb49", "da14d9fa18cdbc20"],
        "sglang with no_proxy": ["5599ef62ce36be17", "b38efcc316245c31"],
        "mindie with visible devices": ["93d2ba398c886a8e", "cc2ce0472cf73ce1"],
        "sglang": ["509b5cdc9358cd0d", "ab19287bf6fead5d"],
        "sglang on two hosts": ["f349702f0c1d7804"],
        "sglang split": ["bb0b744797dcad90", "e6a6bbe4b9bd5be7", "fba3c55eefd958cf"],
        "fastdeploy": ["9c9e5af7de7b2ba0", "cb9ae551408cb96e"],
        "fastdeploy split": ["3d1407ec4f057d20", "c0c0b50ea332b033"],
    },
}


def generations(hosts):
    return sorted({found["identity"]["generation"] for host in hosts.seen.values() for found in host["members"]})


@pytest.mark.parametrize(("defaults", "name"), [(defaults, name) for defaults in GENERATIONS for name in SERVICES])
def test_each_version_of_the_defaults_keeps_its_generations(defaults, name):
    hosts = Hosts(2).deployed({"s": SERVICES[name]}, defaults=defaults)
    assert generations(hosts) == GENERATIONS[defaults][name]
    assert hosts.run("deploy", {"s": SERVICES[name]}).waves == []
