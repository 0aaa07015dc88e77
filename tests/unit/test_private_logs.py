"""An engine's log may hold prompts, so the copies on the controller are for the operator alone."""

import os
import stat

import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._reports import logs

LOG = {"died": False, "output": [("now", "a user's prompt")], "since_failure": [], "first_failure": [], "files": {}}


@pytest.fixture(autouse=True)
def open_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize("left_by_an_earlier_run", [False, True])
def test_only_its_owner_can_read_a_saved_log(tmp_path, left_by_an_earlier_run):
    path = tmp_path / "qwen-npu-01-0/npu-01.log"
    if left_by_an_earlier_run:
        path.parent.mkdir()
        path.write_text("older")
    _, problem = logs.save({"npu-01": {"qwen-npu-01-0": LOG}}, str(tmp_path))
    assert not problem and path.read_text() == "now a user's prompt\n"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
