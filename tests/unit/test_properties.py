import json

from ansible_collections.npufleet.ascend.plugins.plugin_utils._engines.mindie.options import OPTIONS
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.hosts import VARIABLES
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.service_keys import KEYS
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.snapshot import SETTINGS
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ..planning import QWEN3_32B, env, file_named_by, fleet, mindie, mindie_sections, plan, vllm

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)

WORDS = [
    "",
    "0-3",
    "npu-1",
    "~(",
    "!",
    "[",
    "{",
    "'",
    "--tp",
    "-tp 2",
    "/a:/b",
    "$X",
    "\u00b2",
    "\0",
    "9" * 5000,
    "192.0.2.1-9",
    "::1-",
    "ray",
]
NAMES = [
    "tp",
    "dp",
    "ep",
    "moe_ep",
    "mounts",
    "extra_args",
    "expect",
    "args",
    "env",
    "npu-1",
    "backend",
    "text_config",
    "eplb_config",
    "MASTER_PORT",
]
junk = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 70)
    | st.integers()
    | st.floats()
    | st.sampled_from(WORDS)
    | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES) | st.text(max_size=4), inner, max_size=3)
    ),
    max_leaves=6,
)


def some(names):
    return st.dictionaries(st.sampled_from(sorted(names)), junk, min_size=1, max_size=2)


def assert_answered(planned):
    assert planned.data["services"] or planned.errors or not planned.decision.plan.inventory.services
    assert all(finding["message"] and finding["fix"] for finding in planned.findings)


@seeded
@given(st.sampled_from([vllm, mindie]), some({*KEYS, "hosts", "mindie_config"}))
def test_junk_in_a_service_gives_findings(engine, keys):
    assert_answered(plan({"s": {**engine(nodes=2), **keys}}, 2))


@seeded
@given(some({*VARIABLES, *SETTINGS, "ansible_host", "ascend_services_more"}))
def test_junk_in_variables_gives_findings(variables):
    assert_answered(plan({"s": mindie(nodes=2)}, {name: {**own, **variables} for name, own in fleet(2).items()}))


@seeded
@given(
    some(OPTIONS),
    some(
        {
            "hf-overrides",
            "additional-config",
            "speculative-config",
            "served-model-name",
            "middleware",
            "headless",
            "master-port",
        }
    ),
    some(QWEN3_32B),
)
def test_junk_in_options_and_models_gives_findings(mindie_args, vllm_args, config):
    assert_answered(
        plan({"m": mindie(args=mindie_args, model_config=config), "v": vllm(args=vllm_args, model_config=config)})
    )


SECTIONS = mindie_sections(plan({"s": mindie(args="--enable-split")}).members()[0])


@seeded
@given(st.fixed_dictionaries({}, optional={name: some(section) for name, section in SECTIONS.items()}))
def test_junk_in_mindie_config_gives_findings(parts):
    deploy = {"ModelConfig": [parts.get("model", {})], **parts.get("deploy", {})}
    backend = {"ModelDeployConfig": deploy, "ScheduleConfig": parts.get("schedule", {}), **parts.get("backend", {})}
    assert_answered(
        plan({"s": mindie(mindie_config={"ServerConfig": parts.get("server", {}), "BackendConfig": backend})})
    )


@st.composite
def fleets(draw):
    hosts = fleet(draw(st.integers(1, 6)))
    ids = draw(st.permutations(range(8)))
    services = {}
    for name, devices in (("a", ids[:4]), ("b", ids[4:])):
        sizes = {"tp": draw(st.sampled_from([1, 2, 4])), "dp": draw(st.integers(1, 3))}
        services[name] = draw(st.sampled_from([vllm, mindie]))(devices=list(devices), parallel=sizes)
    return services, hosts, draw(st.permutations(list(hosts)))


@settings(seeded, max_examples=100)
@given(fleets())
def test_an_accepted_inventory_gives_a_sound_plan_in_any_order(case):
    services, hosts, order = case
    planned = plan(services, hosts)
    assume(not planned.errors)

    assert plan(dict(reversed(services.items())), {name: hosts[name] for name in order}).text == planned.text
    members = [member for replica in planned.decision.plan.replicas() for member in replica.members]
    for claims in (
        [(m.host.name, d) for m in members for d in m.devices],
        [(m.host.name, p.number) for m in members for p in m.ports],
    ):
        assert len(claims) == len(set(claims))
    for replica in (replica for name in services for replica in planned.replicas(name)):
        if "RANK_TABLE_FILE" in env(replica["members"][0]):
            servers = file_named_by(replica["members"][0], "RANK_TABLE_FILE")["server_list"]
            ranks = [json.loads(device["rank_id"]) for server in servers for device in server["device"]]
            assert ranks == list(range(replica["parallel"]["tp"] * replica["parallel"]["dp"]))
