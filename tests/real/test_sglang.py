"""The official wheels of SGLang and of its router judge what the planner generates."""

import json
import os
import socket
import subprocess
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from tools import flag_tables

from ..planning import QWEN3_32B, ROOT, fleet, plan, plan_one
from ..traffic import seconds_until
from ..unit.sglang_cases import sglang, split
from ..unit.test_route_guards import with_modules
from .environments import sglang_python, unpacked_sources

VERSIONS = flag_tables.VERSIONS["sglang"]
_PARSE_ROUTER = """
import dataclasses, json, sys
from sglang_router.launch_router import parse_router_args
print(json.dumps(dataclasses.asdict(parse_router_args(sys.argv[1:]))))
"""


def example():
    group = yaml.safe_load((ROOT / "inventories/sglang-prefill-decode.yml").read_text())["ascend"]
    return group["vars"].pop("ascend_services")["qwen"], group["hosts"], group["vars"]


def plans(version):
    args = {
        "json-model-override-args": {"a": 1},
        "chunked-prefill-size": -1,
        "lora-target-modules": ["q_proj", "v_proj"],
    }
    for keys in (
        {"args": args},
        {"task": "embed", "parallel": {"tp": 2}},
        {"parallel": {"dp": 2}, "model_config": QWEN3_32B},
        {"parallel": {"dp": 4, "ep": True}},
        {"parallel": {"tp": 4, "dp": 8, "ep": True}},
        {"parallel": {"tp": 8, "pp": 2}},
        {"args": "--tp 16 --dp 2 --enable-dp-attention --mem-fraction-static 0.7 --context-length 4096"},
        *([{"parallel": {"cp": 2}}] if version != VERSIONS[0] else []),
    ):
        yield plan_one(sglang(version, **keys), 4)
    yield plan_one(split(decode={"parallel": {"dp": 2}}, engine_version=version), 2)
    service, hosts, variables = example()
    if version != VERSIONS[0]:  # It predates modelslim.
        yield plan({"s": {**service, "engine_version": version}}, hosts, **variables)


def verdicts(version, cases, directory):
    environment = {**os.environ, "PYTHONPATH": str(unpacked_sources("sglang", version)), "HF_HUB_OFFLINE": "1"}
    command = [sglang_python(), "-m", "tests.real.sglang_judge", directory / "verdicts.json"]
    subprocess.run(command, input=json.dumps(cases), text=True, env=environment, cwd=ROOT, check=True, timeout=600)
    return json.loads((directory / "verdicts.json").read_text())


@pytest.mark.parametrize("version", VERSIONS)
def test_sglang_accepts_our_command_lines_and_not_what_we_refuse(version, tmp_path):
    planned = list(plans(version))
    assert [one.findings for one in planned if one.errors] == []
    engines = [replica for one in planned for replica in one.replicas() if replica["role"] != "router"]
    cases = [(replica, node, member) for replica in engines for node, member in enumerate(replica["members"])]
    wrong = "--max-model-len 1" if version != VERSIONS[-1] else "--disable-cuda-graph"
    overruled = plan_one(sglang(version, args=wrong), ascend_ignore_findings=["args.version", "args.other_engine"])
    members = [*(member for *_, member in cases), overruled.members()[0]]

    *accepted, refused = verdicts(version, [member["processes"][0]["argv"][3:] for member in members], tmp_path)
    assert wrong.split()[0] in refused["error"]
    for (replica, node, _), verdict in zip(cases, accepted):
        assert verdict["error"] is None
        read, sizes = verdict["read"], replica["parallel"]
        tp, dp, pp, cp = (
            read.get(f"{short}_size") or read.get(f"{long}_parallel_size", 1)
            for short, long in (("tp", "tensor"), ("dp", "data"), ("pp", "pipeline"), ("attn_cp", "attention_context"))
        )
        groups = dp if read.get("enable_dp_attention") else read.get("attn_dp_size", 1)
        assert {"tp": tp // groups // cp, "dp": max(dp, groups), "pp": pp, "cp": cp, "ep": sizes["ep"]} == sizes
        assert (read["nnodes"], read["node_rank"]) == (len(replica["members"]), node)
        assert read["disaggregation_mode"] == replica["role"].replace("mixed", "null")


def test_the_routers_parser_reads_the_planned_replicas():
    service, hosts, variables = example()
    argv = plan({"s": service}, hosts, **variables).replicas()[-1]["members"][0]["processes"][0]["argv"]
    read = json.loads(subprocess.check_output([sglang_python(), "-c", _PARSE_ROUTER, *argv[3:]]))
    assert (read["pd_disaggregation"], read["host"], read["port"]) == (True, "192.0.2.11", 8000)
    assert (read["prefill_urls"], read["decode_urls"]) == (
        [["http://192.0.2.11:8100", 7200]],
        ["http://192.0.2.12:8100"],
    )


class Side(BaseHTTPRequestHandler):
    """Answers a completion with the bootstrap port that the router put in it."""

    def do_GET(self):
        asked = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        body = json.dumps({"served_model_name": "s", "bootstrap_port": asked.get("bootstrap_port")}).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET


def test_the_real_router_runs_and_obeys_our_calls_to_leave_and_join(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "roles/serve/files")
    import probe
    import roster

    with ExitStack() as stack:
        sides = [stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Side)) for _ in range(2)]
        for side in sides:
            threading.Thread(target=side.serve_forever, daemon=True).start()
            stack.callback(side.shutdown)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        keys = [{"hosts": "npu-1", "devices": [n], "port": side.server_port} for n, side in enumerate(sides)]
        planned = plan_one(split(*keys, port=port), fleet(1, ascend_address="127.0.0.1"))
        launch = list(planned.decision.plan.replicas())[-1].members[0].launch
        log = stack.enter_context((tmp_path / "log").open("w"))
        command, env = [sglang_python(), *launch.processes[0].argv[1:]], with_modules(launch, tmp_path, "t0ken")
        router = stack.enter_context(subprocess.Popen(command, env=env, stdout=log, stderr=log))
        stack.callback(router.kill)
        client = probe.Client(launch.probes[0].as_data(), tmp_path, {})

        def bootstrap_port():
            chat = {"model": "s", "messages": [{"role": "user", "content": "Hello"}]}
            with suppress(OSError):
                reply = client.request(f"{launch.probes[0].url}/v1/chat/completions", chat, 10)[1]
                return json.loads(reply).get("bootstrap_port")

        seconds_until(lambda: bootstrap_port() == 7200, 60)
        for backend in launch.backends:
            # The launcher also joins a replica that the command line has named already.
            assert all(roster._call(client.with_token("t0ken"), call._asdict(), "") for call in backend.join)
            # The router works on that in the background, where it could overtake the next call.
            refusal = f"{backend.join[0].body['url']} already exists"
            seconds_until(lambda refusal=refusal: refusal in (tmp_path / "log").read_text(), 30)
            for calls, expected in ((backend.leave, None), (backend.join, 7200)):
                assert all(roster._call(client.with_token("t0ken"), call._asdict(), "") for call in calls)
                seconds_until(lambda expected=expected: bootstrap_port() == expected, 30)
        assert len(launch.backends) == 2
        (join,) = launch.backends[0].join
        assert {caller.request(join.url, join.body, 10)[0] for caller in (client, client.with_token("other"))} == {401}
        assert "t0ken" not in (tmp_path / "log").read_text()
