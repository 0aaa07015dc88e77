"""A directory that the last release wrote goes on serving while replicas come and go, until a deploy renews it."""

import json
import os
import sys
from pathlib import Path

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._formats import ENDPOINT
from ansible_collections.npufleet.ascend.plugins.module_utils._gateway import state as states

from ..driving import execute
from ..planning import ROOT, vllm
from .harness import running_proxy

RELEASE = "b069342"
SERVICES = {"s": vllm(secret_env={"VLLM_API_KEY": "engine"}, gateway={"api_keys": ["cl1ent"]})}
TEAMS = {"teams": {"t": {"keys": ["cl1ent"]}}}
WRITE_STATE = """
import json, sys
from pathlib import Path
from tests.proxy.harness import Proxy
directory, name, port, given = sys.argv[1:]
proxy = Proxy(Path(directory), name)
proxy.port, proxy.load = int(port), lambda: None
proxy.configure(*json.loads(given))
Path(directory, "state.json").write_text(json.dumps(proxy.state))
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    if not (ROOT / ".git").exists():
        pytest.skip("the release is taken from git's history")
    path = tmp_path_factory.mktemp("release")
    execute("sh", "-ec", f"git archive {RELEASE} | tar -x -C {path}").succeeded()
    return path


@pytest.mark.parametrize("name", ["s", ENDPOINT])
def test_format_2(release, engine, name):
    first, second = engine("s", key="engine"), engine("s", key="engine")
    with running_proxy(name) as proxy:
        paths = f"PYTHONPATH={release}{os.pathsep}{release}/playbooks/collections"
        given = json.dumps([SERVICES, {"s": [first.port, second.port]}, TEAMS])
        write = (sys.executable, "-c", WRITE_STATE, proxy.directory, name, proxy.port, given)
        execute("env", "-C", release, paths, *write).succeeded()
        assert json.loads((proxy.directory / "state.json").read_text())["format"] == 2

        proxy.state = states.with_routes(states.read(proxy.directory), (), [f"s-{first.port} host"])
        proxy.write()
        keys = ("cl1ent", proxy.state["status_key"], "wrong")
        assert [proxy.chat("s", key).status for key in keys] == [200, 200, 401] and not first.seen

        proxy.configure(SERVICES, {"s": [first.port]}, TEAMS)
        assert proxy.chat("s", "cl1ent").status == 200 and "cl1ent" not in json.dumps(proxy.state)
    for path in Path("/dev/shm").glob(f"ascend-endpoint-{proxy.port}.*"):  # The release kept its counts there.
        path.unlink()
