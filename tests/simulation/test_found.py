"""Faults that the simulation has found, each as a short story under the same referee."""

from dataclasses import replace
from random import Random

import pytest

from ..unit.simulated_gateways import OrderFails
from .inventory import Command, WrittenInventory, WrittenService
from .scene import Scene

CHAT = WrittenService("chat", "chat", gateway_port=9000, client_key="chat-client-key-1")
PRUNE = ("prune",)


class Story(Scene):
    def __init__(self, hosts, *services, team_key=None, gateways=("gw-1",)):
        names, by_name = tuple(f"npu-{n}" for n in range(1, hosts + 1)), {own.served_name: own for own in services}
        super().__init__(WrittenInventory(names, gateways, by_name, team_key), Random(0), is_verbose=False)
        assert self.deploy().is_success

    def deploy(self, switches=(), **scope):
        return self.run(Command(switches=switches, **scope), may_go_wrong=False, is_repeated=True)

    def edit(self, served_name="chat", **changes):
        self.inventory = self.inventory.with_service(self.inventory.services[served_name], **changes)

    def maintain(self, *hosts):
        self.inventory = replace(self.inventory, maintenance=frozenset(hosts))

    def kill_a_deploy_before(self, words):
        self.kill_before = words
        assert self.deploy().was_killed

    def serving(self):
        return {replica.name: replica.version.release for replica in self.view().replicas if replica.answers}


def test_a_surge_is_made_again_after_one_that_failed():
    story = Story(1, replace(CHAT, replicas=1))
    story.edit(release="2-garbled")
    assert story.deploy().errors == ("gate.failed",)
    story.edit(release="3")
    assert not story.deploy().says("rollout.downtime")
    assert story.serving() == {"chat-npu-1-4": "3"}


def test_a_canary_keeps_its_selection_when_a_surge_gives_it_another_name():
    story = Story(1, replace(CHAT, replicas=1))
    story.edit(release="2")
    story.run(Command(only="chat-npu-1-0"), may_go_wrong=False)
    assert story.serving() == {"chat-npu-1-4": "2"}


def test_a_gateway_forgets_the_old_key_after_a_surge():
    story = Story(1, replace(CHAT, replicas=1, engine_key="chat-engine-key-1"))
    story.edit(engine_key="chat-engine-key-2")
    assert story.deploy().is_success
    assert story.view().keys_on_disk["gw-1"] == {"chat-engine-key-2"}


def test_a_replica_that_was_left_drained_outside_the_limit_counts_against_the_budget():
    story = Story(2, replace(CHAT, hosts=("npu-1", "npu-2")))
    story.edit(release="2")
    story.kill_a_deploy_before("start chat-npu-1-0")
    assert story.deploy(limit=("npu-2",)).errors == ("rollout.unavailable",)


def test_replicas_are_not_pruned_while_their_successors_have_no_place():
    story = Story(2, replace(CHAT, hosts=("npu-1",)))
    story.edit(hosts=("npu-2",))
    story.maintain("npu-2")
    assert story.deploy(PRUNE).says("replica.undescribed")
    assert story.serving() == {"chat-npu-1-0": "1", "chat-npu-1-4": "1"}


def test_maintenance_also_stops_what_the_inventory_no_longer_describes():
    story = Story(2, replace(CHAT, size=8, hosts=("npu-1", "npu-2")))
    story.edit(hosts=("npu-1",))
    story.maintain("npu-2")
    assert story.deploy().is_success
    assert story.serving() == {"chat-npu-1-0": "1"}


def test_a_replica_with_a_dead_member_does_not_count_as_serving():
    story = Story(4, replace(CHAT, size=16, hosts=("npu-1", "npu-2", "npu-3", "npu-4")))
    story.fleet.kill_host("npu-1")
    story.maintain("npu-1")
    story.edit(release="2")
    assert story.deploy().errors == ("rollout.downtime",)
    assert story.serving() == {"chat-npu-3-0": "1"}


def test_speed_is_compared_after_a_run_that_was_killed_at_the_gate():
    story = Story(1, replace(CHAT, size=8, hosts=("npu-1",)))
    story.edit(release="2-slow")
    story.kill_a_deploy_before("judge")
    assert story.deploy().errors == ("gate.failed",)
    assert story.serving() == {"chat-npu-1-0": "1"}


def test_a_failed_rename_with_a_new_key_says_that_the_old_key_is_in_force():
    story = Story(1, WrittenService("chat", "chat", replicas=1, engine_key="chat-engine-key-1"), team_key="team-key-1")
    story.edit(name="chat2", release="2-crashes", engine_key="chat-engine-key-2")
    assert story.deploy(PRUNE).says("secret.in_force")


def test_a_service_keeps_its_devices_from_another_until_its_own_successor_serves():
    code = WrittenService("code", "code", size=8, hosts=("npu-2",))
    story = Story(3, replace(CHAT, size=8, hosts=("npu-1",)), code)
    story.edit(hosts=("npu-3",), release="2-garbled")
    story.edit("code", hosts=("npu-2", "npu-1"))
    assert story.run(Command(switches=PRUNE), may_go_wrong=False).errors == ("gate.failed",)
    assert story.serving() == {"chat-npu-1-0": "1", "code-npu-2-0": "1"}


def test_a_gateway_forgets_the_old_key_when_a_second_run_finishes_the_surge():
    story = Story(1, replace(CHAT, replicas=1, engine_key="chat-engine-key-1"))
    story.edit(engine_key="chat-engine-key-2")
    story.kill_a_deploy_before("drain chat-npu-1-0")
    assert story.deploy().is_success
    assert story.view().keys_on_disk["gw-1"] == {"chat-engine-key-2"}


def test_a_replica_that_its_gateway_fails_to_drain_is_not_pruned():
    story = Story(1, replace(CHAT, replicas=2))
    story.edit(replicas=1)
    story.failing_action = "take out"
    assert story.deploy(PRUNE).errors == ("gateway.failed",)
    assert len(story.serving()) == 2


def test_a_service_is_renamed_behind_its_gateway():
    story = Story(1, replace(CHAT, hosts=("npu-1",)))
    story.edit(name="chat2")
    assert story.deploy(PRUNE).is_success
    assert story.serving() == {"chat2-npu-1-0": "1", "chat2-npu-1-4": "1"}


def test_a_rename_without_pruning_says_that_the_old_key_is_in_force():
    story = Story(1, replace(CHAT, replicas=1, engine_key="chat-engine-key-1"))
    story.edit(name="chat2", engine_key="chat-engine-key-2")
    assert story.deploy().says("secret.in_force")


def test_a_start_that_was_killed_does_not_count_as_serving_outside_the_limit():
    story = Story(3, WrittenService("chat", "chat", size=8, hosts=("npu-1",)))
    story.edit(hosts=("npu-2",))
    story.kill_a_deploy_before("record")
    story.fleet.containers["npu-2", "chat-npu-2-0"].running = False
    story.maintain("npu-1")
    assert story.deploy(limit=("npu-1",)).says("rollout.downtime")


@pytest.mark.parametrize("fault", ["dead host", "stopped master"])
def test_no_engine_is_replaced_while_its_master_outside_the_limit_is_away(fault):
    story = Story(2, replace(CHAT, hosts=("npu-1", "npu-2"), has_pool=True))
    story.edit(release="2")
    assert story.deploy(limit=("npu-2",)).is_success
    if fault == "dead host":
        story.fleet.kill_host("npu-1")
    else:
        story.fleet.containers["npu-1", "chat-npu-1-pool"].running = False
    story.edit(release="3")
    assert "kv_pool.master" in story.deploy(limit=("npu-2",)).errors
    assert story.serving()["chat-npu-2-0"] == "2"


def test_a_replica_is_admitted_at_each_gateway_host_although_one_fails_once():
    story = Story(2, replace(CHAT, hosts=("npu-1", "npu-2")), gateways=("gw-1", "gw-2"))
    failures = ["gw-2"]

    def fail_once(host, order):
        if order["action"] == "admit" and host in failures:
            raise OrderFails(failures.pop())

    story.fleet.before_order = fail_once
    story.edit(release="2")
    assert story.deploy().is_success and not failures
    assert len(story.fleet.routes("gw-2", "chat")) == 4
