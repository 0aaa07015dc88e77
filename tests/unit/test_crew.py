"""The workers that take many steps in one task, as threads."""

import os
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._ansible import crew, loop, store
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.calls import Call
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.runs import new_lock

HOSTS = ["a", "b", "c"]


class Script:
    """Each step is a text with a letter for each host that it calls."""

    def __init__(self, *steps):
        self.steps, self.number, self.made = steps, 0, []
        store.FileMap("").clear()
        store.LOCK.put(new_lock("me", os.getpid()))
        crew.muster(self.calls())

    def calls(self):
        hosts = self.steps[self.number] if self.number < len(self.steps) else ""
        return {host: {number: Call(host, {}, str(self.number))} for number, host in enumerate(hosts)}

    def make(self, call):
        self.made.append(call.label + call.host)
        return {}

    def decide(self):
        assert {f"{self.number}{host}" for host in self.steps[self.number]} <= set(self.made)
        self.number += 1
        return self.calls()

    def work(self, host):
        crew.work(host, HOSTS, self.make, self.decide)

    def run(self, workers=3):
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(self.work, HOSTS))


def test_each_call_is_made_once_and_each_step_waits_for_all_its_calls():
    script = Script("a", "abc", "c", "bc")
    script.run()
    assert sorted(script.made) == ["0a", "1a", "1b", "1c", "2c", "3b", "3c"] and script.number == 4


def test_workers_that_cannot_run_at_once_finish_the_step_and_leave(monkeypatch):
    monkeypatch.setattr(crew, "_ARRIVAL_SECONDS", 0.1)
    script = Script("abc", "a")
    script.run(workers=1)
    assert script.made == ["0a", "0b", "0c"] and script.number == 0


def test_a_worker_that_fails_keeps_no_other_waiting():
    script = Script("a", "b")
    script.decide = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        script.run()
    assert script.made == ["0a"]


def test_no_step_begins_after_the_controller_is_killed(monkeypatch):
    script = Script("ab", "c")
    monkeypatch.setattr(crew.runs, "has_ended", lambda lock: True)
    script.run()
    assert script.number == 0


def test_the_leaders_that_wait_are_spread_over_the_carriers_and_go_last():
    def errand(number):
        return store.Errand(f"npu-{number}", "start", number, SimpleNamespace(weight=4 if number >= 8 else 1))

    carried = loop._share_out([errand(number) for number in range(16)], ["npu-0", "npu-1", "npu-8", "npu-9", "npu-10"])
    weights = [[own.weight for own in errands] for errands in carried.values()]
    assert [sum(own) for own in weights] == [8] * 5 and all(own == sorted(own) for own in weights)
