"""What a run prints: widths, the place of the state, and what is said once."""

import json
import random

import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.planning import first_stage
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.secrets import secrets_by_host
from ansible_collections.npufleet.ascend.plugins.plugin_utils._printing import columns
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.calls import NoAnswer

from ..planning import QWEN3_32B, inventory_of, plan, vllm
from .hosts_in_memory import UNREACHABLE
from .simulated_fleet import SimulatedFleet
from .stages import context_of, run_stages
from .update_cases import S, revised, serving

NAME = "qwen3-235b-a22b-instruct-w8a8"
LONG = {NAME: vllm(image="registry.example.com:5000/platform/ascend/vllm-ascend:v0.23.0-openeuler", gateway={})}
DUE = "monitoring.yml is due"


def printed_by_deploy(fleet, services):
    """All that the stages say, from the first call to the summary."""

    def inventory():
        return inventory_of(services, fleet.variables)

    def answer(call):
        if call.host in fleet.silent or "orders" not in call.request:
            return fleet.silent.get(call.host) or fleet.answer(call)
        return {"orders": fleet.carry_out(call.host, json.loads(json.dumps(call.request["orders"])))}

    fleet.secrets = secrets_by_host(inventory())
    context = context_of(inventory, list(fleet.variables))
    end = run_stages(first_stage("deploy", inventory(), context.hosts), context, answer)
    return "\n".join([*context.said, end.summary])


def table_lines(text):
    return [line for line in text.splitlines() if line.startswith(("REPLICA ", NAME, "  #", "  1 ", "  2 "))]


@pytest.mark.parametrize("seed", range(30))
def test_any_table_fits_and_loses_no_character(seed):
    draw = random.Random(seed)
    widths = [30, *(draw.choice([3, 20, 70, 300]) for _ in range(draw.randint(1, 9)))]
    rows = [["".join(draw.choices("ab 昇", k=draw.randint(0, width))) for width in widths] for _ in range(4)]
    rows = [["k" * len(row[0]), *row[1:]] for row in rows]
    lines = columns(rows, indent=2)
    assert max(len(line) + line.count("昇") for line in lines) <= 120
    assert all("".join(lines).count(char) == "".join(map("".join, rows)).count(char) for char in "ab昇")


def test_tables_fit_120_columns_with_the_state_second():
    fleet = serving(LONG)
    changed = revised(LONG, args="--max-model-len 4096 --max-num-seqs 16")
    update = fleet.play("deploy", changed)
    reports = [fleet.play(job, changed).decision.report for job in ("status", "history")]
    for text in (update.decision.report, update.stage.summary, *reports):
        lines = table_lines(text)
        assert max(map(len, lines)) <= 120 and lines[0].split()[1] in ("STATE", "OUTCOME"), text
    assert LONG[NAME]["image"] in reports[0] and "2 replicas (2 updated)" in update.stage.summary


def test_a_state_that_is_no_plain_word_is_explained():
    fleet = serving(S)
    assert "frozen" not in fleet.play("status", S).decision.report
    fleet.silent["npu-2"] = UNREACHABLE
    assert "  frozen: a host that the replica needs did not answer" in fleet.play("status", S).decision.report


def test_memory_is_shown_by_plan_and_for_a_change_only():
    services = {"s": vllm(hosts="npu-1", model_config=QWEN3_32B), "t": vllm(hosts="npu-2", model_config=QWEN3_32B)}
    fleet = serving(services)

    def explained(report):
        return [line.split(":")[0].strip() for line in report.splitlines() if " weights (" in line]

    assert explained(plan(services, 2).decision.report) == ["s", "t"]
    assert explained(fleet.play("status", services).decision.report) == []
    assert explained(fleet.play("deploy", services).decision.report) == []
    assert explained(fleet.play("deploy", {**services, **revised({"t": services["t"]})}).decision.report) == ["t"]


def test_the_plan_and_each_finding_are_printed_once():
    fleet = SimulatedFleet(3, 0)
    fleet.silent["npu-3"] = NoAnswer("no route to the host", unreachable=True)
    text = printed_by_deploy(fleet, {"s": vllm(pull="always")})
    assert "bringing" in text and "(2 started)" in text
    assert text.count("SIZES") == text.count("no route to the host") == 1


@pytest.mark.parametrize(
    ("keys", "is_due"),
    [({"replicas": 3}, True), ({"replicas": 1}, True), ({"hosts": "npu-1,npu-3"}, True), ({"revision": "2"}, False)],
)
def test_the_summary_says_when_monitoring_is_due(keys, is_due):
    before = {"s": vllm(gateway={}, replicas=2)}
    after = {"s": {**before["s"], **keys}}
    monitored = serving(before, hosts=3).play("deploy", after, ascend_prune=True, ascend_monitoring_dir="/etc/p")
    assert (DUE in monitored.stage.summary) == is_due
    assert DUE not in serving(before, hosts=3).play("deploy", after, ascend_prune=True).stage.summary


def test_targets_in_the_default_directory_show_that_there_is_monitoring(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ascend-monitoring").mkdir()
    (tmp_path / "ascend-monitoring/ascend-targets.default.json").touch()
    assert DUE in SimulatedFleet(2, 1).play("deploy", S).stage.summary


def changes_in_history(fleet, services):
    entries = json.loads(fleet.play("history", services).decision.work.history_file)["services"]["s"]
    return [entry["changes"] for entry in entries]


def test_the_history_tells_a_canary_from_the_rest():
    fleet = serving(S, hosts=3)
    fleet.play("deploy", revised(S), ascend_only="s-npu-2-0")
    fleet.play("deploy", revised(S))
    fleet.play("deploy", revised(S, "3"))
    _, canary, rest, whole = changes_in_history(fleet, S)
    assert (canary[0], rest[0]) == ("canary on s-npu-2-0 (1 of 3 replicas)", "the rest of the update (2 of 3 replicas)")
    assert not any("replicas" in change for change in whole)


def test_the_history_shows_a_change_of_keys_without_the_keys():
    old, new = ({"s": vllm(gateway={}, secret_env={"VLLM_API_KEY": key})} for key in ("old-s3cr3t", "new-s3cr3t"))
    changes = changes_in_history(serving(old, new, revised(new)), new)
    assert ["new keys, secrets or certificates" in own for own in changes] == [False, True, False]
    assert "s3cr3t" not in str(changes)
