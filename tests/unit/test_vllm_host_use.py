"""What vLLM takes of a host besides its devices: cores and shared memory."""

import json

import pytest

from ..planning import flags, fleet, plan, plan_one, vllm
from .hosts_in_memory import Hosts

HALF = {"parallel": {"tp": 4}}
OFF = {"enable_cpu_binding": False}


def additional_config(planned):
    given = flags(planned.members()[0]["processes"][0])
    return {flag: json.loads(value) for flag, value in given.items() if flag.startswith("additional-config")}


@pytest.mark.parametrize(
    ("keys", "config"),
    [
        (HALF, OFF),
        ({"devices": [3]}, OFF),
        ({"share_devices": True, "args": "--gpu-memory-utilization 0.4", "port": 8100}, OFF),
        ({**HALF, "args": """--additional-config '{"refresh": true}'"""}, {"refresh": True, **OFF}),
        ({**HALF, "container": {"privileged": True}, "engine_version": "0.18.0"}, OFF),
        ({**HALF, "args": {"additional_config": {"enable_cpu_binding": True}}}, {"enable_cpu_binding": True}),
        ({}, None),
        ({**HALF, "engine_version": "0.13.0"}, None),
        ({**HALF, "args": "--numa-bind"}, None),
        ({**HALF, "args": "--config /data/vllm.yml"}, None),
        ({**HALF, "container": {"privileged": True}}, None),
        ({**HALF, "container": {"extra_args": "--cpuset-cpus=0-47"}}, None),
    ],
)
def test_binding_is_off_where_cores_may_overlap_and_the_operator_has_not_chosen(keys, config):
    assert additional_config(plan_one(vllm(**keys))).get("additional-config") == config


def test_dotted_keys_get_a_dotted_key():
    planned = plan_one(vllm(**HALF, args="--additional-config.refresh true"))
    assert additional_config(planned) == {
        "additional-config.enable_cpu_binding": False,
        "additional-config.refresh": True,
    }


def test_a_neighbour_changes_nothing():
    first = {"s": vllm(devices="0-3")}
    assert plan(first).members() == plan({**first, "t": vllm(devices="4-7")}).members()


def test_a_replica_of_the_first_release_keeps_running():
    services = {"s": vllm(**HALF)}
    assert Hosts(1).deployed(services, defaults=1).run("deploy", services).work.agenda.changes == []


def offload(**extra):
    connector = {"kv_connector": "RecomputeCPUOffloadConnector", "kv_role": "kv_both"}
    return {"kv-transfer-config": {**connector, "kv_connector_extra_config": extra}}


@pytest.mark.parametrize(
    ("parallel", "keys", "size"),
    [
        ({"tp": 1}, {}, "1g"),
        ({"tp": 1, "dp": 16}, {}, "1g"),
        ({"tp": 2}, {}, "1g"),
        ({"tp": 8}, {}, "3g"),
        ({"tp": 16}, {}, "4g"),
        ({"tp": 2, "dp": 8}, {}, "6g"),
        ({"tp": 16, "pp": 2}, {}, "4g"),
        ({"tp": 16, "pp": 2}, {"executor": "ray"}, "16g"),
        ({"tp": 2}, {"env": {"VLLM_MQ_MAX_CHUNK_BYTES_MB": 256}}, "4g"),
        ({"tp": 2}, {"args": "--mm-processor-cache-type shm"}, "5g"),
        ({"tp": 2}, {"args": "--kv-offloading-size 64"}, "65g"),
        ({"tp": 2}, {"args": offload()}, "9g"),
        ({"tp": 8, "dp": 2}, {"args": offload(cpu_bytes_to_use_per_rank=16 << 30)}, "261g"),
        ({"tp": 16}, {"container": {"shm_size": "1g"}}, "1g"),
    ],
)
def test_shared_memory_holds_the_queues_and_caches(parallel, keys, size):
    assert plan_one(vllm(parallel=parallel, **keys), fleet(2, 16)).members()[0]["container"]["shm_size"] == size
