"""The guard of the prefill/decode proxy, under real uvicorn and FastAPI."""

import subprocess
from contextlib import suppress
from http.client import HTTPConnection

import pytest

from ..planning import plan_one, vllm
from ..proxy.harness import free_port
from ..traffic import seconds_until
from ..unit.test_route_guards import last_launch, with_modules
from .environments import routers_python

PROXY = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
for path in ("/instances/add", "/v1/completions"):
    app.post(path)(lambda: {})
if __name__ == "__main__":
    uvicorn.run("proxy:app", port=int(sys.argv[1]), workers=int(sys.argv[2]), timeout_worker_healthcheck=120)
"""


@pytest.mark.parametrize("workers", [1, 2])
def test_clients_need_the_key_and_only_the_token_changes_the_backends(tmp_path, workers):
    launch = last_launch(plan_one(vllm(prefill={"hosts": "npu-1"}, decode={"hosts": "npu-2"}), 2))
    (tmp_path / "proxy.py").write_text(PROXY)
    port = free_port()

    def status(path, **headers):
        with suppress(OSError):
            connection = HTTPConnection("127.0.0.1", port, timeout=10)
            connection.request("POST", path, headers=headers)
            with connection.getresponse() as reply:
                connection.close()
                return reply.status

    command = [routers_python(), tmp_path / "proxy.py", str(port), str(workers)]
    env = {**with_modules(launch, tmp_path, "t0ken"), "VLLM_API_KEY": "k3y"}
    with subprocess.Popen(command, env=env) as proxy:
        try:
            seconds_until(lambda: status("/v1/completions", Authorization="Bearer k3y") == 200, 120)
            assert status("/v1/completions") == 401
            assert status("/instances/add") == status("/%69nstances/add") == 403
            assert status("/instances/add", **{"X-Ascend-Token": "t0ken"}) == 200
        finally:
            proxy.terminate()
