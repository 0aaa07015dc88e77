import json

import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._ansible.author import author_of
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.fleet import Fleet
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.questions import observation_calls

from ..driving import execute
from ..planning import inventory_of
from .hosts_in_memory import UNREACHABLE
from .simulated_fleet import LOCK_SECONDS, SimulatedFleet
from .simulated_gateways import OrderFails
from .update_cases import S, revised, serving


def history(fleet, services=S, **options):
    run = fleet.play("history", services, **options)
    return json.loads(run.decision.work.history_file)["services"]["s"]


def revisions(fleet):
    return [leader.spec["revision"] for leader in fleet.leaders() if fleet.serves(leader.identity)]


def roll_back(fleet, services, **settings):
    return fleet.play("rollback", services, ascend_only="s", **settings)


def test_the_last_ten_are_kept_and_a_repair_is_no_deployment():
    fleet = serving(*(revised(S, str(number)) for number in range(12)))
    fleet.containers["npu-1", "s-npu-1-0"].running = False
    assert fleet.play("deploy", revised(S, "11")).errors == fleet.play("restart", revised(S, "11")).errors == []
    assert [(one["number"], one["outcome"]) for one in history(fleet)] == [(n, "verified") for n in range(3, 13)]


@pytest.mark.parametrize("lost", ["npu-1", "npu-2", "npu-3"])
def test_it_survives_the_loss_of_any_host_and_numbers_stay_in_order(lost):
    fleet = serving(S, revised(S), hosts=3)
    fleet.silent[lost] = UNREACHABLE
    fleet.play("deploy", revised(S, "3"))
    fleet.silent.clear()
    fleet.play("deploy", revised(S, "3"), limit=[lost])
    for host in fleet.variables:
        fleet.play("deploy", revised(S, "3"))
        fleet.history.pop((host, "s"), None)
        assert [one["number"] for one in history(fleet)] == [1, 2, 3, 4]


def test_a_fleet_without_a_history_starts_it_with_what_runs():
    fleet = serving(S)
    fleet.history.clear()
    assert [(one["number"], one["user"]) for one in history(fleet)] == [(1, "unknown")]
    fleet.play("deploy", S)
    fleet.play("deploy", revised(S))
    assert roll_back(fleet, revised(S)).errors == [] and revisions(fleet) == ["", ""]


def test_each_way_to_end():
    fleet = serving(S, hosts=3)
    fleet.crashes = lambda spec: spec["revision"] == "2" or (spec["revision"] == "3" and spec["host"] == "npu-2")
    fleet.play("deploy", revised(S))
    fleet.play("deploy", revised(S, "3"))
    fleet.start_run("deploy", revised(S, "4")).step()
    assert [one["outcome"] for one in history(fleet)] == ["verified", "rolled back", "failed", "interrupted"]
    fleet.now += LOCK_SECONDS
    assert roll_back(fleet, revised(S, "4")).errors == [] and set(revisions(fleet)) == {""}


def test_rollback_service_takes_back_those_that_were_updated_before():
    fleet = serving(S, hosts=4)
    fleet.crashes = lambda spec: spec["revision"] == "2" and spec["host"] == "npu-3"
    run = fleet.play("deploy", revised(S, rollout={"rollback": "service"}))
    assert run.errors == ["replica.failed"] and revisions(fleet) == [""] * 4
    assert "2 rolled back" in run.stage.summary and history(fleet)[-1]["outcome"] == "rolled back"


def test_a_deploy_leaves_a_rollback_alone_until_any_edit():
    second = revised(S)
    fleet = serving(S, second)
    assert roll_back(fleet, second, check_mode=True).errors == [] and revisions(fleet) == ["2", "2"]
    assert roll_back(fleet, second).errors == [] and history(fleet)[-1]["changes"][0] == "rollback to 1"
    for options in ({}, {"limit": ["npu-2"]}, {"ascend_prune": True}):
        assert fleet.play("deploy", second, **options).steps == []
    assert fleet.play("status", second).errors == []
    # Going back to the old inventory changes no replica, but it is an edit all the same.
    assert fleet.play("deploy", S).errors == [] and len(history(fleet)) == 3
    assert fleet.play("deploy", second).errors == [] and revisions(fleet) == ["2", "2"]


def test_an_inventory_that_was_edited_before_the_rollback_is_not_held():
    fleet = serving(S, revised(S))
    roll_back(fleet, revised(S, "3"))
    assert fleet.play("deploy", revised(S, "3")).errors == [] and revisions(fleet) == ["3", "3"]


def test_a_rollback_that_was_killed_is_finished_by_the_next():
    fleet = serving(S, revised(S), hosts=3)
    run = fleet.start_run("rollback", revised(S), ascend_only="s")
    while "" not in revisions(fleet):
        run.step()
    fleet.now += LOCK_SECONDS
    assert roll_back(fleet, revised(S)).errors == [] and revisions(fleet) == [""] * 3


def test_a_service_that_the_inventory_lacks_is_not_touched():
    run = roll_back(serving(S, revised(S)), {})
    assert run.errors == ["rollback.gone"] and run.steps == []


def test_the_history_goes_with_the_service():
    fleet = serving(S, revised(S))
    fleet.play("remove", S, ascend_only="s-npu-1-0")
    assert len(history(fleet)) == 2
    assert fleet.play("remove", S, ascend_only="s").errors == [] and fleet.history == {}


def test_the_author_is_the_awx_user_and_the_commit_that_of_the_inventory(tmp_path):
    inventory = tmp_path / "hosts.yml"
    inventory.write_text("ascend:\n")
    variables = {"ansible_inventory_sources": [inventory], "awx_user_name": "operator", "awx_job_id": 7}
    execute("git", "init", cwd=tmp_path).succeeded()
    assert author_of(variables) == {"user": "operator", "job": "7"}
    execute(
        "sh", "-ec", "git add .; git -c user.name=a -c user.email=a@example.com commit -m a", cwd=tmp_path
    ).succeeded()
    commit = execute("git", "rev-parse", "HEAD", cwd=tmp_path).text.strip()
    assert author_of(variables)["commit"] == commit
    inventory.write_text("ascend: {}\n")
    assert author_of(variables)["commit"] == f"{commit}-dirty"


@pytest.mark.parametrize("at_endpoint", [False, True])
@pytest.mark.parametrize("fails", [False, True])
def test_new_keys_for_clients_are_noted_without_the_keys(at_endpoint, fails):
    def deploy(key):
        if at_endpoint:
            return fleet.play("deploy", S, ascend_endpoint={"teams": {"t": {"keys": [key]}}})
        return fleet.play("deploy", {"s": {**S["s"], "gateway": {"api_keys": [key]}}})

    def refuse(host, order):
        if order["action"] == "configure" and fails:
            raise OrderFails("HAProxy refuses it")

    fleet = SimulatedFleet(2, gateways=1)
    assert deploy("the-first-key-0123456789").errors == []
    fleet.before_order = refuse
    assert deploy("the-second-key-0123456789").errors == (["gateway.failed"] if fails else [])
    __, second = fleet.history["npu-1", "s"]
    failure = ["a gateway host has missed the new keys"] if fails else []
    assert second["changes"] == ["new keys for clients", *failure]
    assert "-key-" not in json.dumps(list(fleet.history.values()))
    assert fails or not deploy("the-second-key-0123456789").steps


def test_a_run_with_a_limit_reads_the_pin_on_the_spare():
    first = {"s": {**S["s"], "hosts": "npu-1", "spares": "npu-2"}}
    calls = observation_calls(inventory_of(first, SimulatedFleet(2).variables), ["npu-1"], ask=True)
    assert {call.host: list(call.request) for call in calls} == {"npu-1": ["observe"], "npu-2": ["history"]}


def test_a_generation_directory_under_another_name_is_still_read():
    fleet = serving(S)
    seen = fleet.play("status", S).decision.situation.observations.hosts["npu-1"]
    renamed = {**seen, "members": [], "stored": {f"{name}.bak": own for name, own in seen["stored"].items()}}
    assert {replica.service for replica in Fleet({"npu-1": renamed}, "default").replicas.values()} == {"s"}
