"""Compile caches in the launcher, reading the weights ahead, and where a rollout does that."""

import os
import re
import time

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._weights import read_ahead as reading

from ..planning import ROOT, mindie, vllm
from .hosts_in_memory import UNREACHABLE, Hosts
from .simulated_fleet import SimulatedFleet

BLOCK = 16 << 20


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts as the launcher does, compiles a kernel, and tells which kernels were there before."""
    monkeypatch.syspath_prepend(ROOT / "roles/serve/files")
    from caches import Caches

    def run(ending, secrets=None, driver="25.5.1"):
        (tmp_path / "version.info").write_text(driver)
        caches = Caches({"CACHE": "kernels"}, secrets or {}, tmp_path, tmp_path / "version.info")
        directory = caches.open()["CACHE"]
        found = os.listdir(directory)
        (tmp_path / "kernels/kernel").write_text(str(secrets))
        if "serves" in ending:
            caches.note_serving()
        if "ends" in ending:
            caches.close()
        return found

    return run


@pytest.mark.parametrize("ending", ["serves", "serves and ends"])
def test_a_cache_outlasts_a_start_that_served(start, ending):
    assert [start(ending), start(ending), start(ending)] == [[], ["kernel"], ["kernel"]]


def test_a_cache_is_emptied_as_soon_as_a_start_has_failed(start, tmp_path):
    start("serves and ends")
    assert start("ends") == ["kernel"] and not (tmp_path / "kernels").exists()


def test_a_start_that_was_killed_leaves_nothing_to_the_next(start):
    start("serves and ends")
    assert [start("is killed"), start("serves")] == [["kernel"], []]


@pytest.mark.parametrize("change", [{"secrets": {"KEY": "new"}}, {"secrets": {}}, {"driver": "26.0.RC1"}])
def test_another_secret_or_driver_empties_the_cache_before_the_engine_runs(start, change):
    start("serves and ends", secrets={"KEY": "old"})
    assert start("serves", **{"secrets": {"KEY": "old"}, **change}) == []


def test_only_engines_with_known_caches_keep_any():
    specs = [Hosts(1).run("deploy", {"s": engine()}).specs[0][1] for engine in (vllm, mindie)]
    assert [sorted(spec["caches"]) for spec in specs] == [["TRITON_CACHE_DIR", "VLLM_CACHE_ROOT"], []]


@pytest.fixture
def weights(tmp_path, monkeypatch):
    """Twenty blocks in two shards, and the blocks that were asked for."""
    for name in ("a.safetensors", "b.safetensors", "the-same-in-another-format.bin"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(10 * BLOCK)
    asked = []
    monkeypatch.setattr(reading, "_read_block", lambda block: asked.append((block.path.name, block.offset)))
    monkeypatch.setattr(reading, "_available_bytes", lambda: 100 * BLOCK)
    return asked


def read(directory, run="1", seconds=0):
    return reading.read_ahead(directory, directory / "bookmark", run, time.monotonic() + seconds)


def test_reading_goes_on_from_call_to_call_and_reads_each_block_once(tmp_path, weights):
    assert [read(tmp_path).is_done for _ in range(3)] == [False, False, True]
    assert sorted(weights) == [(f"{name}.safetensors", number * BLOCK) for name in "ab" for number in range(10)]
    assert not (tmp_path / "bookmark").exists()


def test_blocks_that_are_begun_at_the_deadline_are_finished(tmp_path, weights, monkeypatch):
    monkeypatch.setattr(reading, "_read_block", lambda block: (time.sleep(0.3), weights.append(block)))
    assert not read(tmp_path).is_done and len(weights) == 8


def test_what_a_killed_run_read_long_ago_does_not_count(tmp_path, weights):
    read(tmp_path, "killed")
    weights.clear()
    assert read(tmp_path, seconds=60).is_done and len(weights) == 20


def test_weights_that_do_not_fit_are_not_read(tmp_path, weights, monkeypatch):
    monkeypatch.setattr(reading, "_available_bytes", lambda: 21 * BLOCK)
    progress = read(tmp_path)
    assert progress.is_done and "not read ahead" in progress.detail and weights == []


def test_storage_that_hangs_holds_neither_the_call_nor_the_update(tmp_path, weights, monkeypatch):
    monkeypatch.setattr(reading, "_read_block", lambda *_: time.sleep(5))
    monkeypatch.setattr(reading, "_LONGEST_SECONDS", 0)
    monkeypatch.setattr(reading, "_FINISHING_SECONDS", 0)
    progress = read(tmp_path)
    assert progress.is_done and progress.detail.startswith("only")


def test_missing_weights_are_left_for_the_engine_to_report(tmp_path):
    assert read(tmp_path / "absent").is_done


def reads_ahead(hosts, service, **settings):
    changes = hosts.run("deploy", {"s": service}, **settings).work.agenda.changes
    return [(host, order["weights"]) for change in changes for host, order in change.reads_ahead]


def test_every_host_of_a_replica_that_serves_reads_ahead():
    hosts, update = Hosts(2).deployed({"s": vllm(nodes=2)}), vllm(nodes=2, revision="2")
    assert reads_ahead(hosts, update) == [("npu-1", "/data/m"), ("npu-2", "/data/m")]
    assert reads_ahead(hosts, update, ascend_read_ahead=False) == []
    for host in hosts.inspected.values():
        host["weights"]["bytes"] = 2 << 40
    assert hosts.run("deploy", {"s": update}, ascend_ignore_findings=["memory.fit"]).work.agenda.changes
    assert reads_ahead(hosts, update, ascend_ignore_findings=["memory.fit"]) == []


def test_nothing_is_read_ahead_where_nothing_serves():
    assert reads_ahead(Hosts(1), vllm()) == []
    assert reads_ahead(Hosts(1).deployed({"s": vllm()}).stop("npu-1"), vllm()) == []


def updating():
    """A fleet that serves, and an update of it that is about to begin."""
    fleet = SimulatedFleet(2)
    assert fleet.play("deploy", {"s": vllm()}).errors == []
    return fleet, fleet.start_run("deploy", {"s": vllm(revision="2")})


def test_each_replica_reads_just_before_its_own_turn_and_the_summary_has_the_times():
    run = updating()[1].finish()
    labels = [label for step in run.steps for label in step.values() if "read ahead" in label or "stop" in label]
    assert [("read ahead" in label, label.split()[-1]) for label in labels] == [
        (True, "s-npu-1-0"),
        (False, "s-npu-1-0"),
        (True, "s-npu-2-0"),
        (False, "s-npu-2-0"),
    ]
    assert re.search(r"\n  s: .*read ahead \d+ s, .*start \d+ s", run.stage.summary)


def test_a_host_that_is_lost_while_it_reads_costs_no_other_replica():
    fleet, run = updating()
    fleet.silent = {"npu-1": UNREACHABLE}
    before = {place: container.id for place, container in fleet.containers.items()}
    assert run.finish().errors
    assert {place: container.id for place, container in fleet.containers.items()} == before
