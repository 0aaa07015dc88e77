"""What each release of an engine has and refuses. The expected releases are read from the vendors' source."""

import pytest

from ..lab.standins.failure import StartFailure
from ..lab.standins.vllm import features
from ..lab.standins.vllm import flags as standin_flags
from ..planning import flags, mindie, plan_one, vllm
from .release_cases import QWEN3_5, on
from .test_vllm_rules import MOE, SPARSE
from .test_vllm_split import replicas
from .vllm_split_cases import SMALL, split

PATCH = {19: 1, 20: 2, 22: 1, 25: 1, 27: 1}
RELEASES = (*range(13, 31), 35)
V2 = {"VLLM_USE_V2_MODEL_RUNNER": 1}
EAGER = {"enforce-eager": True}
MLA_MOE = {**MOE, "kv_lora_rank": 512}


def tag(release):
    return f"v0.{release}.{PATCH.get(release, 0)}"


def between(first, last=35):
    return [release for release in RELEASES if first <= release <= last]


def additional(**keys):
    return {"additional-config": keys}


def drafts(count, method="mtp", **more):
    return {"speculative-config": {"method": method, "num_speculative_tokens": count, **more}}


def graphs(mode, **more):
    return {"compilation-config": {"cudagraph_mode": mode, **more}}


def service(args=None, env=None, model=MLA_MOE, **sizes):
    return {"args": args or {}, "env": env or {}, "model_config": model, "parallel": sizes}


def flashcomm(args, **sizes):
    return service(args, {"VLLM_ASCEND_ENABLE_FLASHCOMM1": 1}, **{"tp": 4, "dp": 2, "ep": True, **sizes})


FULL = graphs("FULL_DECODE_ONLY")
POOL = {"kv-transfer-config": {"kv_connector": "AscendStoreConnector", "kv_role": "kv_both"}}
REFUSED = {
    "cp": (service(EAGER, cp=2), between(25, 30)),
    "cp with V2": (service(EAGER, V2, cp=2), between(19, 25)),
    "dcp with V2": (service(EAGER, V2, dcp=2), between(19, 25)),
    "cp with dp": (service(EAGER, cp=2, dp=2), between(22, 30)),
    "cp with dp and V2": (service(EAGER, V2, cp=2, dp=2), between(19, 27)),
    "cp with pp and V2": (service(EAGER, V2, cp=2, pp=2), between(13, 27)),
    "dcp as large as tp x cp": (service(EAGER, V2, tp=4, cp=2, dcp=8), [*between(13, 25), 27]),
    "dcp that is only tp": (service(EAGER, V2, tp=4, cp=2, dcp=4), between(19)),
    "cp with default graphs": (service({}, V2, cp=2), [*between(19, 25), *between(28, 30)]),
    "cp with decode graphs": (service(FULL, V2, cp=2), between(19, 26)),
    "cp with LoRA": (service({**EAGER, "enable-lora": True}, V2, cp=2), between(19)),
    "cp with MTP": (service({**EAGER, **drafts(1)}, V2, cp=2), between(19, 27)),
    "pp with MTP": (service(drafts(1, "deepseek_mtp"), pp=2), [22, 23]),
    "upstream EPLB": (service({"enable-eplb": True}, ep=True), between(13, 30)),
    "upstream EPLB with V2": (service({"enable-eplb": True}, V2, ep=True), between(13, 26)),
    "DYNAMIC_EPLB with V2": (service({}, {**V2, "DYNAMIC_EPLB": "true"}, ep=True), between(27, 30)),
    "EPLB without its variable": (service(additional(eplb_config={"dynamic_eplb": True}), ep=True), between(15, 30)),
    "FlashComm1 on one device": (flashcomm({}, tp=1, dp=8), between(13, 26)),
    "FlashComm1 with 5 drafts": (flashcomm({**FULL, **drafts(5)}), between(16, 28)),
    "FlashComm1 with 2 drafts by default": (flashcomm(drafts(2)), between(21, 28)),
    "FlashComm1 with 3 drafts": (flashcomm({**FULL, **drafts(3)}), []),
    "FlashComm1 with 7 drafts": (flashcomm({**FULL, **drafts(7)}), []),
    "FlashComm1 with 5 eager drafts": (flashcomm({**EAGER, **drafts(5)}), []),
    "FlashComm1 with sizes for 5 drafts": (
        flashcomm({**graphs("FULL_DECODE_ONLY", cudagraph_capture_sizes=[12, 24]), **drafts(5)}),
        between(16, 26),
    ),
    "FlashComm1 with odd sizes": (flashcomm(graphs("PIECEWISE", cudagraph_capture_sizes=[1, 2])), between(14, 30)),
    "DSA cp alone": (service(additional(enable_dsa_cp=True), model=SPARSE), [*between(20, 26), 35]),
    "async n-grams": (service({"async-scheduling": True, **drafts(2, "ngram")}), between(13, 30)),
    "EAGLE without a model": (service(drafts(2, "eagle3")), between(13, 30)),
    "NZ cache without decode": (service(additional(enable_kv_nz=True)), between(14, 30)),
    "nested scheduler": (service(additional(scheduler_config={"recompute_scheduler_enable": True})), between(25)),
    "head over more than dp": (
        service(additional(finegrained_tp_config={"lmhead_tensor_parallel_size": 4}), dp=2),
        between(14),
    ),
    "blocking launches": (service({}, {"ASCEND_LAUNCH_BLOCKING": 1}), between(13, 28)),
    "a misspelt key": (service(additional(enable_cpu_bindng=True)), between(27)),
    "a misspelt nested key": (service(additional(eplb_config={"dynamic": True})), between(14, 30)),
    "a misspelt key of vLLM's": (service(drafts(1, num_tokens=1)), between(16)),
    "a misspelt method": (service(drafts(1, "mpt")), between(13)),
    "a later method": (service(drafts(1, "dspark")), between(13, 24)),
    "a misspelt graph mode": (service(graphs("FULL_DECODE")), between(13)),
    "a graph mode in lower case": (service(graphs("piecewise")), []),
    "a misspelt choice": (service({"scheduling-policy": "fifo"}), between(13)),
    "a misspelt parser": (service({"enable-auto-tool-choice": True, "tool-call-parser": "qwen3-coder"}), between(13)),
    "a parser that is not used": (service({"tool-call-parser": "qwen3-coder"}), []),
    "a plugin's parser": (service({"reasoning-parser": "own", "reasoning-parser-plugin": "/data/own.py"}), []),
    "a parser that the plugin patches in": (service({"reasoning-parser": "kimi_k3"}), between(13, 25)),
    "a connector that was dropped": (
        service({"kv-transfer-config": {"kv_connector": "LMCacheAscendConnector", "kv_role": "kv_both"}}),
        [*between(13, 16), *between(27)],
    ),
    "a connector of one's own": (
        service({"kv-transfer-config": {"kv_connector": "A", "kv_role": "kv_both", "kv_connector_module_path": "a"}}),
        [],
    ),
    "a pool without its file": (service(POOL), between(13)),
    "a pool with its file": (service(POOL, {"MOONCAKE_CONFIG_PATH": "/data/pool.json"}), []),
    "Qwen3.5": (service(model=QWEN3_5), between(13, 16)),
}


@pytest.mark.parametrize(("keys", "releases"), REFUSED.values(), ids=REFUSED)
def test_exactly_these_releases_refuse(keys, releases):
    assert [release for release in RELEASES if on(tag(release), **keys).errors] == releases


@pytest.mark.parametrize("keys", [keys for keys, _ in REFUSED.values()], ids=REFUSED)
def test_a_newer_release_gets_a_warning_and_no_error(keys):
    planned = on("v0.40.0", **keys)
    assert planned.errors == [] and "image.newer" in planned.warnings


@pytest.mark.parametrize(
    "name",
    [name for name in REFUSED if "FlashComm1 with" in name and "sizes" not in name]
    + [
        "pp with MTP",
        "upstream EPLB",
        "DSA cp alone",
        "async n-grams",
        "NZ cache without decode",
        "head over more than dp",
        "a misspelt key",
        "a misspelt nested key",
        "a misspelt method",
        "a later method",
        "a misspelt choice",
        "a misspelt parser",
        "a parser that is not used",
        "a plugin's parser",
        "Qwen3.5",
    ],
)
def test_the_stand_in_refuses_what_its_release_does(name, monkeypatch):
    keys, releases = REFUSED[name]
    process = on("v0.23.0", **keys).replicas()[0]["members"][0]["processes"][0]
    for variable, value in process["env"].items():
        monkeypatch.setenv(variable, value)
    try:
        features.check(standin_flags.parse(process["argv"][1:]), keys["model_config"])
    except (StartFailure, SystemExit):
        assert 23 in releases
    else:
        assert 23 not in releases


@pytest.mark.parametrize(
    "newer",
    [
        mindie(engine_version="9.0.0", args="--no-such-option 1"),
        vllm(engine="sglang", engine_version="9.0.0", args="--disable-cuda-graph --schedule-policy new"),
        vllm(engine="fastdeploy", engine_version="9.0.0", args="--mem-fraction-static 0.8"),
        vllm(engine_version="9.0.0", args="--swap-space 4"),
    ],
    ids=lambda service: service["engine"],
)
def test_every_engine_doubts_its_rules_on_a_newer_release(newer):
    planned = plan_one(newer)
    assert planned.errors == [] and "image.newer" in planned.warnings and len(planned.warnings) > 1


def test_what_no_release_can_change_stays_an_error():
    assert on("v0.40.0", model_config={**SMALL, "num_attention_heads": 28}, parallel={"tp": 8}).errors == [
        "parallel.heads"
    ]


@pytest.mark.parametrize("image", ["nightly-main", "v0.32.0"])
def test_a_release_in_doubt_gets_only_the_errors_of_all_that_it_may_be(image):
    doubted = on(image, **REFUSED["EAGLE without a model" if "v0" in image else "pp with MTP"][0])
    assert doubted.errors == [] and "engine_version" in doubted.said(doubted.warnings[0])
    assert on(image, args="--enable-auto-tool-choice").errors == ["vllm.feature"]


@pytest.mark.parametrize(
    ("image", "keys"),
    [
        ("v0.13.0-patched", {}),
        ("v0.13.0", {"setup": "pip install /data/vllm.whl"}),
        ("v0.13.0", {"container": {"mounts": ["/data/vllm:/vllm-workspace/vllm"]}}),
    ],
)
def test_an_image_that_may_have_been_changed_may_have_more_names(image, keys):
    planned = on(image, model_config=QWEN3_5, args="--reasoning-parser own", **keys)
    assert (planned.errors, planned.warnings) == ([], ["args.unknown_value", "model.architecture"])


@pytest.mark.parametrize(
    ("architecture", "keys", "levels"),
    [
        ("Step3p5ForCausalLM", {}, ["error"]),
        ("Step3p5ForCausalLM", {"args": "--trust-remote-code"}, ["warning"]),
        ("Step3p5ForCausalLM", {"args": "--model-impl transformers"}, []),
        ("Step3p5ForCausalLM", {"args": {"hf-overrides": {"architectures": ["Qwen3ForCausalLM"]}}}, []),
        ("BertForMaskedLM", {"task": "embed"}, []),
        ("NoReleaseHasItForCausalLM", {}, []),
    ],
)
def test_other_code_may_stand_in_for_an_architecture(architecture, keys, levels):
    planned = on("v0.13.0", model_config={**SMALL, "architectures": [architecture], "auto_map": {}}, **keys)
    assert [found["level"] for found in planned.findings if found["code"] == "model.architecture"] == levels


@pytest.mark.parametrize(
    ("release", "keys", "words"),
    [
        (23, service({"reasoning-parser": "deepseek-r1"}), "did you mean deepseek_r1?"),
        (13, service(model=QWEN3_5), "vllm-ascend 0.17.0, the first"),
        (23, service(additional(enable_cpu_bindng=True)), "did you mean enable_cpu_binding?"),
        (23, service(additional(dynamic_eplb=True)), "move it into eplb_config"),
        (27, service({}, {"VLLM_ASCEND_ENABLE_MLAPO": 1}), "enable_mlapo"),
        (27, service({}, {"VLLM_ASCEND_BALANCE_SCHEDULING": 1}), "enable_balance_scheduling"),
        (35, service({}, {"DYNAMIC_EPLB": "true"}), "--enable-eplb"),
        (25, REFUSED["FlashComm1 with 5 drafts"][0], "num_speculative_tokens to 1, 3 or 7"),
    ],
)
def test_the_fix_names_what_to_use(release, keys, words):
    assert any(words in found["fix"] for found in on(tag(release), **keys).findings)


@pytest.mark.parametrize(("build", "warnings"), [("v0.13.0rc1", ["args.unknown_value"]), ("v0.13.0", [])])
def test_a_release_candidate_may_lack_what_its_release_has(build, warnings):
    assert on(build, args=additional(mix_placement=False)).warnings == warnings


def test_sglang_names_the_nearest_choice():
    planned = plan_one(vllm(engine="sglang", image="example.com/sglang:v0.5.10", args="--schedule-policy fcsf"))
    assert planned.errors == ["args.unknown_value"] and "did you mean fcfs?" in planned.said("args.unknown_value")


def test_one_server_for_each_dp_rank_may_name_mp():
    keys = service({"distributed-executor-backend": "mp"}, dp=2, ep=True)
    processes = on("v0.23.0", executor="external", **keys).members()[0]["processes"]
    assert [(flags(p)["data-parallel-rank"], flags(p)["distributed-executor-backend"]) for p in processes] == [
        ("0", "mp"),
        ("1", "mp"),
    ]
    assert on("v0.23.0", executor="ray", **keys).errors == ["args.conflict"]


@pytest.mark.parametrize(
    ("connector", "first", "proxy"),
    [
        ("SfaRemoteD2HConnector", 26, "layerwise_server"),
        ("MooncakePullConnector", 28, "proxy_server"),
        ("MooncakeD2RHConnectorV1", 29, "proxy_server"),
        ("MooncakePushConnector", 35, "layerwise_server"),
    ],
)
def test_connectors_by_release(connector, first, proxy):
    plans = {release: split(connector=connector, engine_version=tag(release)) for release in between(25)}
    assert [release for release, planned in plans.items() if not planned.errors] == between(first)
    assert proxy in plans[35].replicas()[-1]["members"][0]["processes"][0]["argv"][1]


def test_a_newer_release_may_have_a_connector_that_is_not_known():
    planned = split(connector="MooncakeConnectorV3", engine_version="0.40.0")
    assert planned.errors == [] and "MooncakeConnectorV3" in str(planned.members()[0]["processes"][0]["argv"])


def transfer_ports(member):
    return [port.number for port in member.ports if "KV transfer" in port.purpose]


def test_the_second_mooncake_connector_takes_a_port_for_each_dp_rank():
    prefill = {"hosts": "npu-1,npu-3", "parallel": {"tp": 4, "dp": 4}}
    planned = split(prefill, {"parallel": {"tp": 4}}, 3, connector="MooncakeConnectorV2", engine_version="0.30.0")
    assert [transfer_ports(member) for member in replicas(planned)["s-npu-1-0"].members] == [
        [*range(36000, 36008), 36016, 36017],
        [*range(36008, 36016), 36018, 36019],
    ]


def test_replicas_that_share_a_host_leave_room_for_that_port():
    decode = {"parallel": {"tp": 4}, "args": {"kv-transfer-config": {"kv_port": 41000}}}
    assert split(decode=decode, connector="pull", engine_version="0.30.0").errors == []
