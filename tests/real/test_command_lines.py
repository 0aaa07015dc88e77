"""The official vLLM wheel judges the command lines that the planner generates."""

import pytest
import yaml

from .. import documented
from ..planning import QWEN3_30B_MOE, QWEN3_32B, ROOT, plan, plan_one, vllm

LAYOUTS = {
    "one host": vllm(args="--max-model-len 4096 --no-enable-prefix-caching --served-model-name a b -cc.mode=0"),
    "dp on one host": vllm(parallel={"dp": 4, "ep": True}),
    "dp across hosts": vllm(parallel={"tp": 4, "dp": 8, "ep": True}, args="--api-server-count 2"),
    "tp across hosts": vllm(parallel={"tp": 16, "dcp": 2}),
    "pp across hosts": vllm(parallel={"tp": 8, "pp": 2}),
    "cp across hosts": vllm(parallel={"tp": 8, "cp": 2}),
    "dp ranks that span hosts": vllm(parallel={"tp": 16, "dp": 2}),
    "ray": vllm(parallel={"tp": 8, "pp": 2}, executor="ray"),
    "ray with dp": vllm(parallel={"tp": 8, "dp": 2}, executor="ray"),
    "external": vllm(parallel={"tp": 4, "dp": 4, "ep": True}, executor="external"),
}
# These need the real weights, a draft model or vllm-ascend's plugin, none of which the judge has.
MODEL_BOUND = ("speculative-config", "hf-overrides", "tokenizer-mode")
ROOMY = {**QWEN3_30B_MOE, "num_attention_heads": 128, "num_key_value_heads": 2, "max_position_embeddings": 1 << 21}


def replicas():
    for name, service in LAYOUTS.items():
        yield name, plan_one(service, 4), QWEN3_30B_MOE
    for deployment in documented.MIXED:
        service, hosts = documented.inventory(deployment)
        for args in (service["args"], *(override["args"] for override in service["host_overrides"].values())):
            judgeable = {flag: value for flag, value in args.items() if flag not in MODEL_BOUND}
            service = {**service, "args": judgeable, "host_overrides": None}
            yield deployment["id"], plan_one(service, hosts), ROOMY
    for example in ("qwen-vllm-two-hosts", "300i-duo"):
        group = yaml.safe_load((ROOT / f"inventories/{example}.yml").read_text())["ascend"]
        service = group["vars"].pop("ascend_services")["qwen"]
        yield example, plan({"s": service}, group["hosts"], **group["vars"]), QWEN3_30B_MOE


CASES = [
    pytest.param(planned.replicas()[0], node, {**process, "model_config": config}, id=f"{name}, node {node}")
    for name, planned, config in replicas()
    for node, member in enumerate(planned.members())
    for process in member["processes"]
    if process["argv"][0] == "vllm"
]


@pytest.fixture(scope="module")
def verdict_on(judge):
    cases = [case.values[2] for case in CASES]
    verdicts = judge(cases)
    return lambda case: verdicts[cases.index(case)]


@pytest.mark.parametrize(("replica", "node", "case"), CASES)
def test_vllm_accepts_the_command_line_and_reads_the_planned_sizes(verdict_on, replica, node, case):
    verdict = verdict_on(case)
    assert verdict["accepted"], verdict["error"]

    read, sizes = verdict["parallel"], replica["parallel"]
    names = {"tp": "tensor", "dp": "data", "pp": "pipeline", "cp": "prefill_context", "dcp": "decode_context"}
    assert {key: read[f"{name}_parallel_size"] for key, name in names.items()} == {key: sizes[key] for key in names}
    assert (read["enable_expert_parallel"], read["data_parallel_hybrid_lb"]) == (sizes["ep"], False)
    assert read["data_parallel_external_lb"] == ("--data-parallel-rank" in case["argv"])
    assert verdict["headless"] == (node > 0 and not read["data_parallel_external_lb"])


def test_what_we_let_through_on_request_vllm_refuses(judge):
    overruled = {"ascend_ignore_findings": ["args.version", "parallel.heads"]}
    wrong = (vllm(args="--swap-space 4"), vllm(parallel={"tp": 3}, model_config=QWEN3_32B))
    cases = [
        {**plan_one(service, **overruled).members()[0]["processes"][0], "model_config": QWEN3_32B} for service in wrong
    ]
    assert [verdict["accepted"] for verdict in judge(cases)] == [False, False]
