"""Kinds of mistakes from public reports, and defaults that follow the vendors' source."""

import json
import subprocess

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._weights.chat_template import marks_in
from ansible_collections.npufleet.ascend.plugins.plugin_utils._checks.diagnosis import cause_in

from ..planning import env, flags, fleet, mindie, plan_one, vllm
from .hosts_in_memory import Hosts
from .release_cases import in_super_pods, on
from .sglang_cases import sglang
from .test_releases import additional, drafts
from .test_vllm_rules import MOE, SPARSE
from .vllm_split_cases import SMALL, WITH_MTP, split

VISIBLE = "ASCEND_RT_VISIBLE_DEVICES"
DESCRIPTION = "quant_model_description.json"


@pytest.mark.parametrize(
    ("args", "lacking", "having"),
    [
        ("--kv-cache-dtype int8", "v0.23.0", "v0.30.0"),
        ("--kv-cache-dtype float16", "v0.13.0", "v0.18.0"),
        ("--attention-config.indexer_kv_dtype int8", "v0.26.0rc1", "v0.30.0"),
        ("--attention_config.indexer_kv_dtype bf16", "v0.23.0", "v0.26.0rc1"),
        ("--mamba-ssm-cache-dtype bfloat16", "v0.18.0", "v0.23.0"),
        ("--block-size 256", "v0.11.0", "v0.13.0"),
        ("--eplb-config.policy stair", "v0.29.0rc1", "v0.30.0"),
        ("--gdn-prefill-backend cutedsl", "v0.18.0", "v0.23.0"),
    ],
)
def test_a_value_that_the_release_lacks_is_the_only_finding_and_names_a_release(args, lacking, having):
    refused = on(lacking, args=args, model_config=SPARSE)
    assert (refused.errors, refused.warnings) == (["args.unknown_value"], [])
    assert "the first to have it" in refused.said("args.unknown_value")
    assert on(having, args=args, model_config=SPARSE).errors == []


def test_numbers_within_json_are_choices_too():
    assert on("v0.30.0", args=additional(weight_nz_mode=3)).errors == ["args.unknown_value"]
    assert on("v0.30.0", args=additional(weight_nz_mode=2)).findings == []


def test_sglang_has_its_own_cache_types():
    assert plan_one(sglang(args="--kv-cache-dtype int8", image="example.com/sglang:v0.5.14")).errors == [
        "args.unknown_value"
    ]


def test_the_vendors_own_310p_command_for_pangu_is_accepted():
    config = {**MOE, "model_type": "PanguProMoE", "architectures": ["PanguProMoEForCausalLM"]}
    service = vllm(engine_version="0.10.0", model_config=config, parallel={"tp": 4, "ep": True}, args="--enforce-eager")
    assert plan_one(service, fleet(1, ascend_hardware="310p")).errors == []


def test_from_0_32_cp_needs_no_variable_for_the_runner():
    for build in ("v0.32.0rc1", "v0.34.0rc1"):
        assert "usual model runner" not in str(on(build, parallel={"cp": 2}, args="--enforce-eager").findings)


def test_a_dense_model_takes_dp_only_without_kv_transfer_or_before_0_14():
    assert split(parallel={"dp": 2}).errors == ["split.parallel"]
    assert split(parallel={"dp": 2}, engine_version="0.13.0").errors == []
    assert split(parallel={"dp": 2}, model_config=MOE).errors == []
    assert plan_one(vllm(model_config=SMALL, parallel={"dp": 2})).errors == []


@pytest.mark.parametrize(
    ("pods", "keys", "is_warned"),
    [
        ((1, 2), {}, True),
        ((1, 1), {}, False),
        ((1, 2), {"parallel": {"tp": 16, "dp": 2}}, False),
        ((1, 2), {"parallel": {"tp": 16, "pp": 2, "ep": True}}, False),
        ((1, 2), {"args": additional(enable_mc2_hierarchy_comm=True)}, False),
        ((1, 2), {"args": additional(mc2_comm_alg="hierarchy"), "engine_version": "0.30.0"}, False),
    ],
)
def test_experts_across_super_pods(pods, keys, is_warned):
    assert ("parallel.super_pod" in in_super_pods(*pods, **keys).warnings) == is_warned


def test_sglangs_deepep_across_super_pods():
    keys = {**sglang(), "args": "--moe-a2a-backend deepep"}
    assert "parallel.super_pod" in in_super_pods(1, 2, **keys).warnings
    assert "parallel.super_pod" not in in_super_pods(1, 1, **keys).warnings


def with_weights(config=SMALL, **weights):
    hosts = Hosts(1)
    listing = {"files": [name for name in weights.get("files", ()) if name.startswith("quant_")]}
    hosts.seen["npu-1"]["models"]["/data/m"] = {**hosts.model(config), "weights": listing}
    hosts.inspected["npu-1"]["weights"] = weights
    return hosts


@pytest.mark.parametrize(("release", "flag"), [("0.11.0", "ascend"), ("0.16.0", "ascend"), ("0.18.0", None)])
def test_an_export_gets_the_flag_that_its_release_needs_and_stays_up_to_date(release, flag):
    hosts, services = with_weights(files=["config.json", DESCRIPTION]), {"s": vllm(engine_version=release)}
    run = hosts.run("deploy", services)
    assert flags(run.members()[0]["processes"][0]).get("quantization") == flag
    assert "model.quantization" not in run.warnings
    assert hosts.deployed(services).run("deploy", services).waves == []


def test_weights_without_a_description_get_no_flag_whatever_their_config_says():
    run = with_weights({**SMALL, "quantize": "w8a8"}).run("deploy", {"s": vllm(engine_version="0.11.0")})
    assert "quantization" not in flags(run.members()[0]["processes"][0])


def test_another_method_is_doubted_for_an_export():
    run = with_weights(files=[DESCRIPTION]).run("deploy", {"s": vllm(args="--quantization compressed-tensors")})
    assert "set --quantization ascend" in run.said("model.quantization")


@pytest.mark.parametrize(("draft_bytes", "is_warned"), [(0, True), (1 << 30, False)])
def test_mtp_needs_its_tensors(draft_bytes, is_warned):
    run = with_weights(WITH_MTP, draft_bytes=draft_bytes).run("deploy", {"s": vllm(args=drafts(1))})
    assert ("model.draft" in run.warnings) == is_warned


PROMPT = "{%- if add_generation_prompt %}{{- '<|im_start|>assistant\\n"
THINKING = "{{- '<tool_call>\\n{\"name\": ' }}" + PROMPT + "<think>\\n' }}{%- endif %}"
SWITCHABLE = "<tool_call>\\n<function=" + PROMPT + "' }}{%- if not enable_thinking %}{{- '<think>\\n\\n</think>' }}"


@pytest.mark.parametrize(
    ("files", "marks"),
    [
        ({"chat_template.jinja": THINKING}, ["json", "opens_reasoning"]),
        ({"tokenizer_config.json": json.dumps({"chat_template": SWITCHABLE})}, ["function"]),
        ({"chat_template.jinja": "<arg_key>", "chat_template.json": '{"chat_template": "<tool_call>"}'}, ["arg_key"]),
        ({"chat_template.json": "{", "tokenizer_config.json": '{"chat_template": []}'}, []),
        ({}, []),
    ],
)
def test_the_marks_of_a_chat_template(tmp_path, files, marks):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert marks_in(tmp_path) == marks


@pytest.mark.parametrize(
    ("marks", "args", "advice"),
    [
        (["json", "opens_reasoning"], "--reasoning-parser qwen3", "deepseek_r1"),
        (["json"], "--reasoning-parser qwen3 --tool-call-parser hermes", None),
        (["function"], "--tool-call-parser hermes", "qwen3_coder"),
        (["function"], "--tool-call-parser hermes --chat-template /data/m/own.jinja", None),
        (["json"], "--tool-call-parser xlam", None),
    ],
)
def test_the_template_on_the_host_decides_which_parsers_suit(marks, args, advice):
    said = with_weights(chat_marks=marks).run("deploy", {"s": vllm(engine_version="0.13.0", args=args)})
    assert advice in said.said("model.parser") if advice else "model.parser" not in said.warnings


def test_sglang_names_its_own_parser():
    planned = plan_one(sglang(model="/data/Qwen3-Coder-480B", args="--tool-call-parser qwen25"))
    assert "qwen3_coder" in planned.said("model.parser")


def placed(planned):
    members = [replica["members"][0] for replica in planned.replicas() if replica["members"][0]["devices"]]
    return [(member["devices"], env(member).get(VISIBLE)) for member in members]


@pytest.mark.parametrize(
    "keys",
    [
        {"env": {VISIBLE: "4,5,6,7"}},
        {"env": {VISIBLE: "7, 6,5,4"}, "devices": "4-7"},
        {"args": f"export {VISIBLE}=4,5,6,7\nvllm serve /data/m -tp 4"},
        {"args": f"CARDS=4,5,6,7\n{VISIBLE}=$CARDS vllm serve /data/m -tp 4"},
        {"env": {VISIBLE: "0,1,2,3"}, "devices": "4-7"},
    ],
    ids=str,
)
def test_visible_devices_choose_the_cards(keys):
    planned = plan_one(vllm(**keys))
    assert planned.errors == [] and placed(planned) == [([4, 5, 6, 7], "0,1,2,3")]


def test_visible_devices_in_other_places():
    assert placed(plan_one(vllm(env={VISIBLE: 1}))) == [([1], "0")]
    assert placed(plan_one(vllm(env={VISIBLE: "4,5,6,7"}, parallel={"tp": 2}))) == [([4, 5], "0,1"), ([6, 7], "0,1")]
    assert placed(plan_one(sglang(env={VISIBLE: "2,3"}))) == [([2, 3], "2,3")]
    assert placed(plan_one(mindie(env={VISIBLE: "2,3"}))) == [([2, 3], None)]
    assert placed(plan_one(vllm(env={VISIBLE: "0,1"}, replicas=2, parallel={"tp": 2})))[1] == ([2, 3], "0,1")
    sides = split({"env": {VISIBLE: "0,1"}}, {"hosts": "npu-1", "args": f"{VISIBLE}=2,3 vllm serve /data/m -tp 2"})
    assert [devices for devices, _ in placed(sides)] == [[0, 1], [2, 3]]
    recipe = {"recipe": "qwen3-32b-w8a8", "model": "/data/m", "env": {VISIBLE: "4,5,6,7"}}
    assert {device for devices, _ in placed(plan_one(recipe)) for device in devices} == {4, 5, 6, 7}


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"env": {VISIBLE: "2,3"}, "devices": "4-5"}, "args.computed"),
        ({"env": {VISIBLE: "all"}}, "args.computed"),
        ({"env": {VISIBLE: "8,9"}}, "devices.missing"),
        ({"env": {VISIBLE: "4,4"}}, "devices.duplicate"),
    ],
)
def test_visible_devices_that_cannot_be_meant(keys, code):
    assert plan_one(vllm(**keys)).errors[0] == code


def traceback(*frames, exception="IndexError: list index out of range"):
    prefix = "(Worker_TP0 pid=7) ERROR 06-16 08:18:08 [multiproc_executor.py:888] "
    lines = ["Traceback (most recent call last):"]
    for path, function in (frame.split(":") for frame in frames):
        lines += [f'  File "/vllm-workspace/{path}", line 12, in {function}', "    step()"]
    return "\n".join(prefix + line for line in [*lines, exception])


@pytest.mark.parametrize(
    ("frames", "doing", "advice"),
    [
        (["worker.py:load_model", "qwen3.py:load_weights"], "was loading the weights", "exported"),
        (
            ["worker.py:determine_available_memory", "vllm/lora/layers.py:forward", "torch/_ops.py:__call__"],
            "to measure memory, in the code for LoRA adapters",
            "without the adapters",
        ),
        (["vllm_ascend/spec_decode/eagle.py:propose"], "was in the code for speculative decoding", "without spec"),
        (["runner.py:capture_model"], "capturing graphs", "--enforce-eager"),
    ],
)
def test_an_unknown_exception_is_quoted_with_what_the_engine_was_doing(frames, doing, advice):
    found = cause_in(traceback(*frames))
    assert found["code"] == "log.unknown" and "`IndexError: list index out of range`" in found["cause"]
    assert doing in found["cause"] and advice in found["fix"]


def test_another_process_or_an_earlier_exception_lends_no_frames():
    earlier = traceback("vllm/lora/layers.py:forward", exception="ImportError: Failed to import Triton kernels")
    assert "LoRA" not in cause_in(f"{earlier}\nValueError: odd")["cause"]
    other = traceback("vllm/lora/layers.py:forward", exception="")
    assert "LoRA" not in cause_in(f"{other}\n(Worker_TP1 pid=8) ValueError: odd")["cause"]


def test_an_operators_name_alone_gives_no_cause():
    error = "RuntimeError: call aclnnMoeDistributeDispatchV4 failed, error code is 561000"
    found = cause_in(traceback("worker.py:profile_run", "ops/fused_moe/token_dispatcher.py:dispatch", exception=error))
    assert found["code"] == "log.operator" and "the experts of a MoE model" in found["cause"]
    assert "cabl" not in str(found)


def test_sleep_mode_gets_no_expandable_segments():
    assert "PYTORCH_NPU_ALLOC_CONF" not in env(plan_one(vllm(args="--enable-sleep-mode")).members()[0])


def test_routers_and_the_sides_that_call_others_pass_a_web_proxy_by():
    def exceptions(planned):
        return [env(replica["members"][0]).get("no_proxy") for replica in planned.replicas()]

    assert exceptions(split()) == [None, None, "*"]
    assert exceptions(split(connector="layerwise")) == [None, "*", "*"]
    assert exceptions(split(**sglang())) == ["*"] * 3
    assert exceptions(plan_one(sglang(env={"no_proxy": "localhost"}))) == ["192.0.2.1,localhost"]


@pytest.mark.parametrize(
    ("inherited", "expected"),
    [({}, "192.0.2.1,"), ({"NO_PROXY": "a.example"}, "192.0.2.1,a.example"), ({"no_proxy": "*"}, "*")],
)
def test_sglang_adds_its_own_address_to_the_containers_exceptions(inherited, expected):
    (member,) = next(plan_one(sglang()).decision.plan.replicas()).members
    script = f'{member.launch.prepare}\nprintf %s "$no_proxy"'
    assert subprocess.run(["bash", "-c", script], env=inherited, capture_output=True, text=True).stdout == expected


@pytest.mark.parametrize(
    ("keys", "is_mounted"),
    [({}, True), ({"parallel": {"tp": 1}}, False), ({"container": {"mounts": ["/usr/lib64:/usr/lib64"]}}, False)],
)
def test_ascend_950_gets_the_hosts_libraries_for_its_fabric(keys, is_mounted):
    mounts = plan_one(vllm(**keys), fleet(1, ascend_hardware="950")).members()[0]["container"]["mounts"]
    assert ("/usr/lib64/liburma.so.0:/usr/lib64/liburma.so.0:ro" in mounts) == is_mounted


@pytest.mark.parametrize(("release", "advised"), [("0.23.0", None), ("0.30.0", "26.0"), ("0.35.0", "26.2")])
def test_each_release_advises_its_own_driver(release, advised):
    run = Hosts(1).run("preflight", {"s": vllm(engine_version=release)})
    assert advised in run.said("driver.old") if advised else "driver.old" not in run.warnings
