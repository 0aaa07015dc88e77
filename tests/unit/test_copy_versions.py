"""A deploy never changes which model a host has, and no run changes the model under a replica."""

import shutil

import pytest

from ..models import checksums, write_model
from .hosts_in_memory import UNREACHABLE
from .local_copies import Fleet

SHARD = "model-00002-of-00003.safetensors"


@pytest.mark.parametrize("new_source", ["source", "another"])
def test_a_lost_file_is_not_mended_from_another_version(tmp_path, new_source):
    fleet = Fleet(1, tmp_path).run()
    before = checksums(fleet.copy(1))[SHARD]
    fleet.model_source = str(write_model(tmp_path / new_source, seed=1))
    (fleet.copy(1) / "model.safetensors.index.json").unlink()
    assert "model.source" in fleet.run().codes and checksums(fleet.copy(1))[SHARD] == before


def test_a_new_host_does_not_get_a_newer_version(tmp_path):
    fleet = Fleet(2, tmp_path).run()
    shutil.rmtree(fleet.copy(2))
    fleet.has_firewall = True
    write_model(fleet.source, seed=1)
    assert fleet.run().codes == ["model.source", "model.copy"] and not (fleet.copy(2) / SHARD).exists()


@pytest.mark.parametrize("pattern", ["*.safetensors", "*00002*", "config.json"])
def test_exclude_must_leave_a_model(tmp_path, pattern):
    fleet = Fleet(1, tmp_path).run()
    fleet.model_source = {"path": str(fleet.source), "exclude": [pattern]}
    assert fleet.run("weights").codes == ["model.source"] and (fleet.copy(1) / SHARD).exists()


def test_the_operator_may_replace_a_model_that_no_run_put_there(tmp_path):
    fleet = Fleet(1, tmp_path)
    shutil.copytree(fleet.source, fleet.copy(1))
    fleet.run("weights")
    tuned = checksums(write_model(fleet.copy(1), seed=5))[SHARD]
    assert fleet.run().codes == [] and checksums(fleet.copy(1))[SHARD] == tuned


@pytest.mark.parametrize("check_mode", [False, True])
@pytest.mark.parametrize("change", ["other weights", "a file more", "a file less"])
def test_no_host_gets_another_version_while_a_replica_runs(tmp_path, change, check_mode):
    fleet = Fleet(3, tmp_path)
    (fleet.source / "chat_template.jinja").write_text("hello")
    before = checksums(fleet.serving().copy(1))
    fleet.hosts.seen["npu-1"]["members"] = []
    shutil.rmtree(fleet.copy(3))
    if change == "other weights":
        write_model(fleet.source, seed=1)
    elif change == "a file more":
        (fleet.source / "more.json").write_text("{}")
    else:
        (fleet.source / "chat_template.jinja").unlink()
    assert {error.code for error in fleet.run("weights", check_mode).last.errors} == {"model.in_use"}
    assert checksums(fleet.copy(1)) == checksums(fleet.copy(2)) == before and not (fleet.copy(3) / SHARD).exists()
    assert fleet.decide("deploy").errors == []


def test_a_host_that_missed_a_version_catches_up_while_the_others_serve(tmp_path):
    fleet = Fleet(2, tmp_path).run()
    shutil.copytree(fleet.copy(2), tmp_path / "missed")
    write_model(fleet.source, seed=1)
    fleet.run("weights").serving()
    fleet.hosts.seen["npu-2"]["members"] = []
    shutil.rmtree(fleet.copy(2))
    shutil.copytree(tmp_path / "missed", fleet.copy(2))
    assert fleet.run("weights").codes == [] and checksums(fleet.copy(2)) == checksums(fleet.source)


def test_a_host_that_does_not_answer_may_be_serving_from_shared_storage(tmp_path):
    fleet = Fleet(2, tmp_path).run()
    write_model(fleet.source, seed=1)
    fleet.hosts.silent["npu-2"] = UNREACHABLE
    fleet.hosts.variables["npu-2"]["ascend_hardware"] = "a2"
    assert "model.in_use" in fleet.run("weights").codes
    fleet.hosts.variables["npu-2"]["ascend_maintenance"] = True
    assert "model.in_use" not in fleet.run("weights").codes and checksums(fleet.copy(1)) == checksums(fleet.source)


@pytest.mark.parametrize("job", ["deploy", "weights"])
def test_damage_is_mended_under_a_replica_and_an_edit_stays(tmp_path, job):
    fleet = Fleet(2, tmp_path).serving()
    config = fleet.copy(1) / "config.json"
    edited = f"{config.read_text()} "
    config.write_text(edited)
    for _ in range(2):
        (fleet.copy(1) / SHARD).unlink()
        shutil.rmtree(fleet.copy(2))
        assert set(fleet.run(job).codes) == ({"model.in_use"} if job == "weights" else set())
        assert config.read_text() == edited and checksums(fleet.copy(1))[SHARD] == checksums(fleet.source)[SHARD]
        assert checksums(fleet.copy(2)) == checksums(fleet.copy(1)) and "failed" not in str(fleet.said)
    config.write_text(edited[:10])
    assert "model.kept" in fleet.run(job).codes and config.read_text() == edited


def with_an_edit_on_the_first(fleet):
    """The other hosts are new."""
    fleet.run()
    for number in range(2, len(fleet.hosts.seen) + 1):
        shutil.rmtree(fleet.copy(number))
    config = fleet.copy(1) / "config.json"
    config.write_text(f"{config.read_text()} ")
    return fleet


def test_new_hosts_get_an_edit_and_pass_it_on_and_weights_yml_restores_the_source(tmp_path):
    fleet = with_an_edit_on_the_first(Fleet(4, tmp_path))
    assert fleet.run().codes == [] and [len(moves) for moves in fleet.transfers] == [1, 2]
    assert all(
        checksums(fleet.copy(number)) == checksums(fleet.copy(1)) != checksums(fleet.source) for number in (2, 4)
    )
    shutil.rmtree(fleet.copy(1))
    assert fleet.run().codes == [] and checksums(fleet.copy(1)) == checksums(fleet.copy(2))
    assert set(fleet.run("weights").codes) == {"model.kept"} and checksums(fleet.copy(2)) == checksums(fleet.source)


def test_no_replica_starts_from_a_new_copy_that_the_edit_did_not_reach(tmp_path):
    fleet = with_an_edit_on_the_first(Fleet(2, tmp_path))
    fleet.has_firewall = True
    assert [error.code for error in fleet.run().last.errors] == ["model.differs"]
