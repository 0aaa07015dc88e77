import json
import subprocess
import sys

import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._engines.fastdeploy import flags as table
from ansible_collections.npufleet.ascend.plugins.plugin_utils._engines.vllm import options as of_vllm

from ..lab.fleet.model_shapes import QWEN3
from ..lab.standins.fastdeploy import flags as parser
from ..lab.standins.fastdeploy import rules as asserted
from ..planning import QWEN3_32B, ROOT, env, flags, fleet, plan_one, vllm
from .fastdeploy_cases import REDIS, fastdeploy, splitwise
from .inventory_cases import MOE, SMALL

GUIDE = """python -m fastdeploy.entrypoints.openai.api_server --model /data/m --port 8180 --metrics-port 8181 \\
  --engine-worker-queue-port 8182 --max-model-len 32768 --max-num-seqs 32 -tp 16 --ips 192.0.2.1,192.0.2.2"""


def first_flags(replica):
    return flags(replica["members"][0]["processes"][0])


def as_parsed(member):
    """By the stand-in, which raises where FastDeploy would."""
    parsed = parser.parse(member["processes"][0]["argv"][3:])
    asserted.check(parsed, QWEN3)
    assert asserted.workers_of_a_node(parsed) == len(member["devices"])
    return parsed


def test_a_guides_command_runs_on_every_host_with_its_own_address():
    planned = plan_one(fastdeploy(args=GUIDE), 2)
    assert planned.warnings == ["fastdeploy.image"]
    assert planned.data["services"]["s"]["endpoints"] == ["http://192.0.2.1:8180"]
    for member in planned.members():
        parsed = as_parsed(member)
        assert (parsed.ips, parsed.tensor_parallel_size) == (["192.0.2.1", "192.0.2.2"], 16)
        assert (parsed.metrics_port, parsed.engine_worker_queue_port) == (8181, 8182)
        assert parsed.host == env(member)["POD_IP"] == member["address"]
        assert member["container"]["extra_args"] == [f"--hostname={member['address']}"]
        assert [name for name in env(member) if name not in (ROOT / "docs/fastdeploy.md").read_text()] == []


def test_every_option_is_spelt_as_the_parser_takes_it():
    samples = (True, 64, 0.5, {"a": 1}, "auto", "9001", "text")
    planned_by_us = ("ips", "splitwise-role", "scheduler-name", "cache-transfer-protocol", "config", "controller-port")
    for name in table.PARSERS.keys() - {*planned_by_us, "innode-prefill-ports", "pd-comm-port", "rdma-comm-ports"}:
        plans = (plan_one(fastdeploy(args={name: sample})) for sample in samples)
        accepted = next(planned for planned in plans if set(planned.errors) <= {"fastdeploy.batch"})
        argv = accepted.replicas()[0]["members"][0]["processes"][0]["argv"]
        assert getattr(parser.parse(argv[3:]), name.replace("-", "_")) is not None
        assert f"--{name}" in [word.replace("_", "-") for word in argv]
    assert set(vars(parser.parse([]))) <= {
        name.replace("-", "_") for name in (*table.PARSERS, *table.FLAG_KEYS, *table.SECRET_FLAGS)
    }


@pytest.mark.parametrize("keys", [{}, {"share_devices": True}, {"args": "--metrics-port 9100 --controller-port 9200"}])
def test_replicas_on_one_host_share_no_port(keys):
    planned = plan_one(fastdeploy(parallel={"tp": 1}, **keys))
    ports = [word for replica in planned.replicas() for flag, word in first_flags(replica).items() if "port" in flag]
    assert not planned.errors and len(set(ports)) == len(ports) >= 32


def test_both_sides_fit_on_one_host():
    sides = {"prefill": {"devices": "0-3"}, "decode": {"devices": "4-7"}}
    planned = plan_one(fastdeploy(parallel={"tp": 2}, **sides))
    parsed = [as_parsed(replica["members"][0]) for replica in planned.replicas()]
    assert not planned.errors and [one.splitwise_role for one in parsed] == ["prefill", "prefill", "decode", "decode"]
    assert {(one.scheduler_name, one.scheduler_topic) for one in parsed} == {("splitwise", "s")}
    assert len({port for one in parsed for port in (*one.pd_comm_port, *one.rdma_comm_ports)}) == 12


def test_another_decode_replica_changes_no_other():
    few, more = (plan_one(splitwise(decode={"hosts": hosts}), 3) for hosts in ("npu-2", "npu-2,npu-3"))
    assert not more.errors and more.replicas()[:2] == few.replicas() and len(more.replicas()) == 3


def test_secrets_stay_out_of_the_plan():
    args = {**REDIS, "scheduler-password": "hunter2: #'\"", "api-key": "sesame-open"}
    planned = plan_one(splitwise(args=args, engine_version="2.4.0"), 2)
    assert not planned.errors and "hunter2" not in planned.text and "sesame" not in planned.text
    process = planned.decision.plan.services["s"][0].members[0].launch.processes[0]
    assert flags(process._asdict())["config"] in process.after["argv"][-1]


def test_the_password_reaches_its_file_to_the_letter(tmp_path):
    password, file = "yes: #'\"\\", tmp_path / "redis.yaml"
    planned = plan_one(splitwise(secret_env={"FD_SCHEDULER_PASSWORD": password}), 2)
    process = planned.decision.plan.services["s"][0].members[0].launch.processes[0]
    script = process.after["argv"][-1].replace(flags(process._asdict())["config"], str(file))
    subprocess.run([sys.executable, "-c", script], env={"FD_SCHEDULER_PASSWORD": password}, check=True)
    assert json.loads(file.read_text()) == {"scheduler_password": password} and file.stat().st_mode & 0o777 == 0o600


def test_later_releases_get_their_own_spellings_and_a_queue_for_each_dp_rank():
    keys = {"parallel": {"tp": 4, "dp": 2, "ep": True}, "args": "--load_choices default_v1", "model_config": MOE}
    assert plan_one(fastdeploy(**keys)).errors == ["parallel.exclusive"]
    found = flags(plan_one(fastdeploy(**keys, image="example.com/fastdeploy:2.3.0")).members()[0]["processes"][0])
    assert (found["served-model-name"], found["load-choices"]) == ("s", "default_v1")
    assert found["engine-worker-queue-port"] == "7300,7301"


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"args": "--max-num-seqs 257"}, "value.range"),
        ({"args": "--max-model-len 15"}, "value.range"),
        ({"args": "--kv-cache-ratio 1.5"}, "value.range"),
        ({"args": "--max-model-len"}, "args.syntax"),
        ({"args": "vllm serve /data/m"}, "args.syntax"),
        ({"args": "--max-model-len $LENGTH"}, "args.shell_variable"),
        ({"args": "--speculative-config mtp"}, "value.invalid"),
        ({"args": "--quantization ascend"}, "value.invalid"),
        ({"args": "--scheduler-host redis://:word@example.com"}, "value.invalid"),
        ({"args": "--api-key one,two"}, "value.invalid"),
        ({"args": "--max-num-batched-tokens 20000"}, "fastdeploy.batch"),
        ({"args": "--max-num-partial-prefills 2"}, "fastdeploy.batch"),
        ({"args": "--max-long-partial-prefills 2"}, "fastdeploy.batch"),
        ({"args": "--enable-chunked-prefill --max-num-batched-tokens 32"}, "fastdeploy.batch"),
        ({"args": "--enable-mm --guided-decoding-backend xgrammar"}, "fastdeploy.feature"),
        (
            {"args": {"use-cudagraph": True, "graph-optimization-config": {"use_cudagraph": False}}},
            "fastdeploy.feature",
        ),
        ({"args": "--ips 192.0.2.1,192.0.2.9"}, "args.computed"),
        ({"args": "--splitwise-role prefill"}, "args.computed"),
        ({"args": "--tensor-par 4", "parallel": {"tp": 8}}, "args.conflict"),
        ({"args": "--metrics-port 8000"}, "port.conflict"),
        ({"args": "--enforce-eager"}, "args.other_engine"),
        ({"args": "--router 192.0.2.9:30000"}, "key.unsupported"),
        ({"parallel": {"pp": 2}}, "parallel.unknown"),
        ({"parallel": {"tp": 3}, "model_config": SMALL}, "parallel.heads"),
        ({"parallel": {"ep": True}, "model_config": SMALL}, "parallel.ep"),
        ({"task": "embed"}, "task.unavailable"),
        ({"executor": "ray"}, "executor.unavailable"),
    ],
)
def test_a_mistake_is_named(keys, code):
    assert set(plan_one(fastdeploy(**keys)).errors) == {code}


def test_hosts_of_a_replica_need_ipv4():
    hosts = {name: {**own, "ansible_host": f"2001:db8::{name[-1]}"} for name, own in fleet(2).items()}
    assert set(plan_one(fastdeploy(nodes=2), hosts).errors) == {"host.address"}


def test_weights_that_are_quantised_while_loading_count_at_their_new_size():
    keys = {"model_config": QWEN3_32B, "weights_gib": 61, "parallel": {"tp": 1}}
    assert set(plan_one(fastdeploy(**keys)).errors) == {"memory.fit"}
    assert plan_one(fastdeploy(**keys, args="--quantization wint8")).errors == []


def test_no_flag_that_vllm_would_take_becomes_an_error_there():
    ours_alone = table.DIALECT.flags - of_vllm.TABLE.names
    assert [name for name in ours_alone if sum(flag.startswith(name) for flag in of_vllm.TABLE.names) == 1] == []
    assert "FastDeploy" in plan_one(vllm(args="--kv-cache-ratio 0.7")).said("args.other_engine")
