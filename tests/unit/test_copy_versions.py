"""A deploy never changes which model a host has."""

import shutil

import pytest

from ..models import checksums, write_model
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
    config = fleet.copy(1) / "config.json"
    config.write_text(f"{config.read_text()} ")
    write_model(fleet.source, seed=1)
    assert fleet.run().codes == ["model.source"] and not (fleet.copy(2) / SHARD).exists()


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
