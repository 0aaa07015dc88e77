"""How a service gets its keys from a recipe. test_catalogue.py has the shipped recipes."""

import json

import pytest
import yaml
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.secrets import secrets_by_host

from ..driving import execute
from ..planning import QWEN3_30B_MOE, QWEN3_32B, ROOT, env, flags, fleet, inventory_of, plan, plan_one, vllm
from .hosts_in_memory import UNREACHABLE, Hosts
from .recipe_cases import IMAGE, QWEN, TWO_REVISIONS, plan_with, preflight, recipe, variant

DEEPSEEK = {"recipe": "deepseek-r1-w8a8", "model": "/data/DeepSeek-R1-W8A8"}
TUNED = variant(
    args={
        "max-model-len": 32768,
        "max-num-seqs": 8,
        "enable-prefix-caching": True,
        "compilation-config": {"cudagraph_mode": "FULL_DECODE_ONLY", "cudagraph_capture_sizes": [1, 2]},
    },
    env={"A": 1, "B": 2},
)
SPLIT = variant(
    profile="prefill-decode",
    args={"max-num-seqs": 8},
    prefill={"parallel": {"tp": 8}, "args": {"max-model-len": 4096}},
    decode={"parallel": {"tp": 8, "dp": 2}, "args": {"max-model-len": 4096}},
)


def given(planned):
    return flags(planned.members()[0]["processes"][0])


def places(planned, role):
    return [[member["host"] for member in r["members"]] for r in planned.replicas() if r["role"] == role]


def test_a_service_with_a_recipe_is_the_one_that_is_written_out():
    planned, by_hand = plan_with(recipe(TUNED)), plan_one({"engine": "vllm", "model": "/data/m", **TUNED["service"]})
    assert planned.replicas() == by_hand.replicas() and planned.findings == []
    facts = {"name": "team", "revision": 1, "profile": "throughput", "source": "https://example.com"}
    assert (planned.data["services"]["s"]["recipe"], by_hand.data["services"]["s"]["recipe"]) == (facts, None)


@pytest.mark.parametrize(
    "args",
    [
        "--max_model_len=4096 --no-enable-prefix-caching -tp 2",
        ["--max-model-len 4096", "--no-enable-prefix-caching", "--tensor-parallel-size", 2],
        {"--max_model_len": 4096, "enable_prefix_caching": False, "tensor-parallel-size": 2},
        "vllm serve /data/m --max-model-len 4096 --no-enable-prefix-caching --tensor_parallel_size 2",
    ],
)
def test_args_win_flag_by_flag_in_any_spelling(args):
    planned = plan_with(recipe(TUNED), args=args)
    found = given(planned)
    assert (found["max-model-len"], found["tensor-parallel-size"], found["max-num-seqs"]) == ("4096", "2", "8")
    assert "no-enable-prefix-caching" in found and "enable-prefix-caching" not in found and planned.findings == []


def test_mappings_merge_deeply_and_null_deletes():
    args = {"max_num_seqs": None, "compilation-config": '{"cudagraph_capture_sizes": [8]}'}
    planned = plan_with(recipe(TUNED), args=args, env={"A": None, "C": 3}, parallel={"dp": 2})
    config = {"cudagraph_mode": "FULL_DECODE_ONLY", "cudagraph_capture_sizes": [8]}
    assert json.loads(given(planned)["compilation-config"]) == config and "max-num-seqs" not in given(planned)
    assert [env(planned.members()[0]).get(name) for name in "ABC"] == [None, "2", "3"]
    assert [planned.replicas()[0]["parallel"][size] for size in ("tp", "dp")] == [4, 2]
    assert "max-model-len" not in given(plan_with(recipe(TUNED), args=None))


def test_a_dotted_flag_changes_one_key_of_the_recipes_json():
    found = given(plan_with(recipe(TUNED), args="--compilation-config.cudagraph_mode PIECEWISE"))
    assert json.loads(found["compilation-config"]) == {"cudagraph_mode": "PIECEWISE", "cudagraph_capture_sizes": [1, 2]}
    assert "compilation-config.cudagraph_mode" not in found


def test_a_secret_replaces_the_recipes_variable():
    assert env(plan_with(recipe(TUNED), secret_env={"A": "s3cr3t"}).members()[0])["A"].startswith("*")


def test_sizes_that_are_pasted_as_flags_replace_the_recipes():
    planned = plan_with(recipe(variant(engine="sglang")), args="--tp-size 2")
    assert given(planned)["tp-size"] == "2" and len(planned.replicas()) == 4


def test_the_first_variant_that_fits_is_taken():
    tps = {"a3": variant("a3"), "16": variant(parallel={"tp": 16}), "2": variant(profile="latency", parallel={"tp": 2})}
    team = recipe(*tps.values(), variant(engine="mindie", parallel={"tp": 1}))

    def tp(hosts, **keys):
        return plan_with(team, hosts, **keys).replicas()[0]["parallel"]["tp"]

    assert [tp(2), tp(1), tp(2, profile="Latency"), tp(2, engine="mindie"), tp(fleet(1, 16))] == [16, 2, 2, 1, 4]
    assert plan_with(team, 1, profile="throughput", engine="vllm").errors == ["placement.no_replica"]


def test_a_missing_variant_lists_what_there_is():
    said = plan_one({**DEEPSEEK, "profile": "latency"}, 2).said("recipe.no_variant")
    assert "a2 and the profile latency" in said and "a3 with vllm (throughput, prefill-decode)" in said
    assert "no variant for 310p" in plan_one(DEEPSEEK, fleet(1, ascend_hardware="310p")).said("recipe.no_variant")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("deepseek-r1-w8a9", "did you mean deepseek-r1-w8a8?"),
        ("deepseek-r1", "deepseek-r1-w4a8 or deepseek-r1-w8a8?"),
        ("deepseek-r1-w8a8@9", "use deepseek-r1-w8a8@1"),
        ("zzz", "recipes.yml lists them"),
    ],
)
def test_an_unknown_name_suggests_the_nearest(name, words):
    planned = plan_one({**DEEPSEEK, "recipe": name}, 2)
    assert planned.errors == ["recipe.unknown"] and words in planned.said("recipe.unknown")


@pytest.mark.parametrize(("name", "tp"), [("team", 4), ("team@1", 4), (" Team@2 ", 2), ("team\uff202", 2)])
def test_a_bare_name_is_revision_one(name, tp):
    planned = plan_with(TWO_REVISIONS, recipe=name)
    assert planned.replicas()[0]["parallel"]["tp"] == tp and planned.warnings == ["recipe.newer"] * (name == "team")


def test_a_recipe_of_ones_own_wins_over_a_shipped_one():
    planned = plan_with(recipe(name="qwen3-32b-w8a8"), **QWEN)
    assert planned.data["images"] == ["example.com/engine"]


@pytest.mark.parametrize("service", [vllm(profile="latency"), vllm(prefill={"recipe": "x"}, decode={})])
def test_recipe_and_profile_belong_together_at_the_top(service):
    assert "at the top of the service" in plan_one(service, 2).said("value.invalid")


def test_hosts_are_dealt_to_the_sides_and_more_hosts_move_nothing():
    team = recipe({**SPLIT, "prefill_per_decode": 2})
    for count, prefill, decode in [(3, [1], [[2, 3]]), (4, [1, 4], [[2, 3]]), (7, [1, 4, 5], [[2, 3], [6, 7]])]:
        planned = plan_with(team, count, model_config=QWEN3_30B_MOE)
        assert places(planned, "prefill") == [[f"npu-{n}"] for n in prefill] and planned.errors == []
        assert places(planned, "decode") == [[f"npu-{n}" for n in hosts] for hosts in decode]
    assert "1 host for prefill and 2 hosts for decode" in plan_with(team, 2).said("placement.no_replica")
    assert [f["hosts"] for f in plan_with(team, 6).findings if f["code"] == "placement.leftover"] == [["npu-6"]]
    assert places(plan_with(team, 5, prefill={"replicas": 1}), "decode") == [["npu-2", "npu-3"], ["npu-4", "npu-5"]]


def test_a_side_with_hosts_selects_the_split_variant_and_leaves_the_rest_to_the_other():
    planned = plan_with(recipe(variant(), SPLIT), 3, prefill={"hosts": "npu-3"})
    assert (places(planned, "prefill"), places(planned, "decode")) == ([["npu-3"]], [["npu-1", "npu-2"]])
    assert planned.data["services"]["s"]["recipe"]["profile"] == "prefill-decode"


def test_the_services_keys_win_over_those_of_a_variants_sides():
    planned = plan_with(
        recipe(SPLIT), 3, port=8500, args="--max-model-len 999", decode={"args": {"max-num-seqs": None}}
    )
    prefill, decode = (flags(replica["members"][0]["processes"][0]) for replica in planned.replicas()[:2])
    assert [prefill["max-model-len"], decode["max-model-len"], prefill["max-num-seqs"]] == ["999", "999", "8"]
    assert "max-num-seqs" not in decode and planned.data["services"]["s"]["endpoints"] == ["http://192.0.2.1:8500"]


def a3_hosts(count):
    hosts = Hosts(count)
    for seen in hosts.seen.values():
        seen["npu"]["hardware"] = "a3"
    return hosts


def test_hardware_that_only_the_hosts_know_picks_the_variant_after_one_call():
    hosts = a3_hosts(2)
    hosts.inspected["npu-1"]["weights"].update(bytes=32 << 30, files=["quant_model_description.json"])
    hosts.silent["npu-2"] = UNREACHABLE
    run = hosts.run("deploy", {"s": {**QWEN, "profile": "latency"}})
    assert run.data["images"] == [f"{IMAGE}-a3"] and run.errors == ["host.unreachable"]
    assert run.work.agenda.changes and not run.work.pulls
    logins = {"quay.io": {"username": "me", "password": "secret"}}
    secrets = secrets_by_host(inventory_of({"s": QWEN}, hosts.variables, ascend_registries=logins))
    assert set(secrets["npu-1"]["logins"]) == {"quay.io"}


def test_hosts_that_turn_out_to_differ_are_refused():
    hosts = a3_hosts(2)
    hosts.seen["npu-2"]["npu"]["hardware"] = "a2"
    run = hosts.run("deploy", {"s": QWEN})
    assert run.blocking == ["recipe.mixed_hardware"] and "a3 (npu-1) and a2 (npu-2)" in run.said(run.blocking[0])


def described(*types):
    return {"model_type": "", "experts": [], "others": list(types), "has_int8_cache": False}


def test_weights_with_layers_of_more_bits_are_still_the_recipes():
    service = {**QWEN, "recipe": "qwen3-32b-w4a4@1"}
    run = preflight(18, service=service, description=described("W4A4_DYNAMIC", "W8A8_DYNAMIC"))
    assert [finding for finding in run.findings if finding["code"].startswith("recipe.")] == []


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        ({"config": {**QWEN3_32B, "num_hidden_layers": 40}}, "layers 40 in place of 64"),
        ({"files": [], "gib": 61}, "quantisation none in place of w8a8"),
        ({"files": ["quant_model_description_w4a8_dynamic.json"]}, "w4a8 in place of w8a8"),
        ({"config": {**QWEN3_32B, "quantize": "w8a8sc"}}, "w8a8sc in place of w8a8"),
        ({"files": [], "config": {**QWEN3_32B, "quantization_config": {"quant_method": "awq"}}}, "awq in place of"),
        ({"description": described("W8A8_DYNAMIC", "W4A8_DYNAMIC")}, "w4a8 in place of w8a8"),
        ({"service": {**QWEN, "recipe": "qwen3-32b"}}, "ascend in place of none"),
    ],
)
def test_preflight_notices_other_weights(weights, words):
    assert words in preflight(**weights).said("recipe.model")


def test_the_plan_judges_the_recipes_model_and_compares_a_stated_one():
    assert plan_one({**DEEPSEEK, "parallel": {"dp": 2}}).errors == ["memory.fit"]
    assert "says w4a8" in plan_one({**DEEPSEEK, "model": "/data/DeepSeek-R1-w4a8"}, 2).said("recipe.weights")
    assert "experts 0 in place of 256" in plan_one({**DEEPSEEK, "model_config": QWEN3_32B}, 2).said("recipe.model")


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ({"model": "/data/DeepSeek-R1-W8A8/"}, "deepseek-r1-w8a8"),
        ({"model": "/data/Qwen3.5-27B-w8a8-mtp"}, "qwen3.5-27b-w8a8"),
        ({"model_source": "modelscope://Qwen/Qwen3-32B"}, "qwen3-32b"),
        ({"model": "/data/Qwen3-32B", "model_config": QWEN3_30B_MOE}, None),
        ({"model": "/data/Qwen3-32B-w8a8sc"}, None),
        ({"model": "/data/models"}, None),
    ],
)
def test_a_service_is_told_of_the_recipe_for_its_model(keys, told):
    planned = plan_one(vllm(**keys))
    lines = [line for line in planned.decision.report.splitlines() if "recipe" in line]
    assert [f"`recipe: {told}@2`" in line for line in lines] == [True] * bool(told) and planned.errors == []


def test_only_the_recipes_that_are_needed_are_parsed():
    def parsed(service):
        return [file["data"]["name"] for file in inventory_of({"s": service}).snapshot.recipe_files]

    assert parsed(vllm()) == [] and parsed(DEEPSEEK) == ["deepseek-r1-w8a8"] * 2


def test_mirrors_rewrite_the_start_of_every_image():
    hosts = {**fleet(4), "gw": {"ansible_host": "192.0.2.99"}}
    split = {"prefill": {"hosts": "npu-3"}, "decode": {"hosts": "npu-4"}, "router": {"image": "quay.io/ascend2/r:1"}}
    services = {
        "a": {**QWEN, "hosts": "npu-1", "gateway": True},
        "b": vllm(hosts="npu-2", host_overrides={"npu-2": {"image": "quay.io/other/b:1"}}),
        "c": vllm(**split, gateway={"port": 9001, "image": "example.com:5000/haproxy:3"}),
    }
    mirrors = {"quay.io": "m.example/q", "https://quay.io/ascend/": "m.example/a", "docker.io": "m.example/hub"}
    groups = {"ascend": list(fleet(4)), "ascend_gateway": ["gw"]}
    planned = plan(services, hosts, groups, ascend_image_mirrors={**mirrors, "example.com": "m.example"})
    assert planned.errors == [] and planned.data["images"] == [
        "example.com:5000/haproxy:3",
        "m.example/a/vllm-ascend:v0.23.0",
        "m.example/hub/library/haproxy:3.0",
        "m.example/q/ascend2/r:1",
        "m.example/q/other/b:1",
        "m.example/vllm-ascend:v0.23.0",
    ]
    refused = plan_one(QWEN, ascend_image_mirrors={"quay.io": "me:hunter2@m.example"})
    assert refused.errors == ["value.invalid"] and "hunter2" not in refused.text


TEXT = yaml.safe_dump(json.loads(json.dumps(recipe(TUNED))), sort_keys=False)


@pytest.mark.parametrize(
    "file",
    [
        TEXT.replace("\n", "\r\n"),
        "\ufeff" + TEXT,
        TEXT.encode("utf-16"),
        f"---\nformat: 1\n{TEXT}...\n",
        TEXT.replace("hardware: a2", "Hardware: Atlas 800I A2").replace("revision: 1", "revision: '1'"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_plan(file):
    assert plan_with(file).text == plan_with(TEXT).text


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (TEXT.replace("  engine", "\tengine"), "team.yml: line 6 is indented with a tab"),
        (TEXT + "revision: 2\n", "revision is given twice"),
        (TEXT + "---\n" + TEXT, "another document"),
        ("", "it is empty"),
        ("name: team\nx: " + "[" * 40, "nested more than 32"),
        ("name: team\n" + "# padding\n" * 9000, "limit of 64 KiB"),
        (
            "a: &a [0,0]\n"
            + "".join(f"{'a' * (n + 1)}: &{'a' * (n + 1)} [*{'a' * n},*{'a' * n}]\n" for n in range(1, 25)),
            "200000",
        ),
        ("name: team\nx: !!python/object/apply:os.getpid []", "could not determine a constructor"),
        (recipe(format=2), "upgrade the collection"),
        (recipe(varients=[]), "did you mean variants?"),
        (recipe(variant(), {"hardware": "a3", "engine": "vllm"}), "variant 2.service is missing"),
        (recipe(variant(profile="fast")), "use throughput, latency"),
        (recipe(variant(model_config="/etc/passwd")), "gives model_config"),
        (recipe(variant(prefill={"hosts": "npu-1"})), "gives hosts"),
        (recipe(variant(paralel={"tp": 2})), "team.yml, variant 1: paralel is not a known key"),
        (recipe(variant(parallel={"tp": "four"})), "team.yml, variant 1: parallel.tp is 'four'"),
        ([recipe(), recipe()], "are revision 1 of team"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_mistake_in_a_file_names_the_file_and_the_cause(file, words):
    planned = plan_with(file)
    assert len(planned.errors) == 1 and words in planned.said(planned.errors[0]), planned.findings
    assert "team.yml" in planned.said(planned.errors[0])


def test_a_services_own_mistake_is_not_blamed_on_the_recipe():
    assert plan_with(recipe(), paralel=1).said("key.unknown").startswith("paralel is not")


def test_a_broken_file_harms_only_its_own_recipe():
    assert plan_with("name: team\n\t", **QWEN).findings == []
    assert plan_with("name: qwen3-32b-w8a8\n\t", **QWEN).errors == ["recipe.invalid"]
    assert "team.yml: name is missing" in plan_with(recipe(name=None), recipe="chat").said("recipe.invalid")
    assert "no directory" in plan_one(QWEN, ascend_recipe_paths="/no/such").said("value.invalid")


def test_the_playbooks_find_recipes_beside_the_inventory_and_template_none_of_their_text(tmp_path):
    trap = f"{{{{ lookup('pipe', 'touch {tmp_path}/ran') }}}}"
    (tmp_path / "ours").mkdir()
    (tmp_path / "ours/x.yaml").write_text(json.dumps(recipe(variant(env={"A": trap}), SPLIT, source=trap)))
    variables = {"ascend_recipe_paths": ["ours"], "ascend_services": {"s": {"recipe": "team", "model": "/data/m"}}}
    (tmp_path / "hosts.yml").write_text(json.dumps({"ascend": {"hosts": fleet(1), "vars": variables}}))

    def play(name, variable, *more):
        file = tmp_path / f"{name}.json"
        command = ("ansible-playbook", ROOT / f"playbooks/{name}.yml", "-e", f"{variable}={file}", *more)
        return execute(*command).succeeded().text, json.loads(file.read_text())

    text, data = play("plan", "ascend_plan_file", "-i", tmp_path / "hosts.yml")
    assert trap in text and env(data["services"]["s"]["replicas"][0]["members"][0])["A"] == trap
    text, data = play("recipes", "ascend_recipes_file", "-e", f"ascend_only=TEAM ascend_recipe_paths={tmp_path}/ours")
    (entry,) = data["recipes"]
    assert (data["format"], entry["name"], entry["revision"], entry["source"]) == (1, "team", 1, trap)
    assert [(v["hardware"], v["engine"], v["profile"], v["nodes"], v["devices"]) for v in entry["variants"]] == [
        ("a2", "vllm", "throughput", 1, 4),
        ("a2", "vllm", "prefill-decode", 3, 24),
    ]
    assert "1 recipe, 2 variants, 0 errors" in text and not (tmp_path / "ran").exists()


def test_a_teams_own_recipe_is_not_told_of_a_shipped_revision():
    assert plan_with({**recipe(TUNED), "name": "qwen3-32b"}, recipe="qwen3-32b").findings == []
