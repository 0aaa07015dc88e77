import contextlib
import http.server
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._containers.probing import launcher_state

from ..planning import ROOT
from ..traffic import seconds_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture
def launch(tmp_path):
    started = []

    def start(*scripts, secrets=None, env=None, after=None, host="a", ports=None, token="t", **spec):
        """`ports` has the launcher port of each member; they share the working directory, and nothing else."""
        ports, directory = ports or {"a": free_port()}, tmp_path / f"{host}-{token}"
        shutil.copytree(ROOT / "roles/serve/files", directory, dirs_exist_ok=True)
        defaults = {
            "identity": {"replica": "r", "generation": "g", "members": list(ports)},
            "host": host,
            "address": "127.0.0.1",
            "launcher_port": ports[host],
            "peers": [
                {"host": peer, "address": "127.0.0.1", "port": port} for peer, port in ports.items() if peer != host
            ],
            "prepare": "",
            "setup": "",
            "unset": [],
            "probes": [],
            "verify": {"timeout": 60},
            "hung_after": 0,
            "processes": [{"argv": ["bash", "-c", script], "env": env or {}, "after": after} for script in scripts],
        }
        (directory / "spec.json").write_text(json.dumps({**defaults, "secret_names": list(secrets or ()), **spec}))
        (directory / "secrets.json").write_text(json.dumps(secrets))
        (directory / "token").write_text(token)
        # A container's first process leads a session.
        options = {"cwd": tmp_path, "env": {**os.environ, "TMPDIR": str(directory)}, "start_new_session": True}
        started.append(
            subprocess.Popen([sys.executable, directory / "launcher.py"], stdout=subprocess.PIPE, text=True, **options)
        )
        return started[-1]

    yield start
    for launcher in started:
        launcher.terminate()
        launcher.wait(timeout=30)
        launcher.stdout.close()


def printed(launcher):
    return [
        line
        for line in launcher.communicate(timeout=30)[0].splitlines()
        if not line.startswith(("[launcher] starting", "[launcher] exiting"))
    ]


def wait_for(path):
    seconds_until(path.exists, 20)


def test_a_key_that_the_engine_prints_reaches_no_log(launch, tmp_path):
    in_two_writes = 'printf %s "api_key=${KEY:0:5}"; sleep 0.3; echo "${KEY:5}, sk-other"'
    as_python_prints_it = f"{sys.executable} -c 'import os; print([os.environ[\"KEY\"]])'"
    output = printed(launch(f"{in_two_writes}; {as_python_prints_it} >&2; exit 1", secrets={"KEY": "sk-12\\345"}))
    assert output[:2] == ["api_key=********, sk-other", "['********']"]
    assert "api_key=********" in (tmp_path / "a-t/ascend-serve-first-failure.log").read_text()


def test_our_modules_come_first_whatever_setup_does_to_the_path(launch):
    script = 'echo "$PYTHONPATH $ASCEND_SERVE_TOKEN"'
    launcher = launch(script, prepare="export ASCEND_SERVE_MODULES=/ours", setup="export PYTHONPATH=/theirs")
    assert "/ours:/theirs t" in printed(launcher)


def test_setup_exports_reach_the_engine_and_our_variables_come_last(launch):
    launcher = launch(
        'echo "$OURS|$VENDOR|$SETUP|$SECRET|${STALE-unset}"',
        prepare="export OURS=vendor VENDOR=1 STALE=1",
        setup='false | true\nexport SETUP="$VENDOR$SECRET" OURS=setup\nexit 0',
        env={"OURS": "$(id) `id` 'x'"},
        secrets={"SECRET": "s"},
        unset=["STALE"],
    )
    assert "$(id) `id` 'x'|1|1s|s|unset" in printed(launcher)


def test_a_failing_setup_line_stops_the_start(launch):
    launcher = launch("echo engine", setup="(exit 7)\necho later")
    assert printed(launcher) == ["[launcher] running setup", "[launcher] failed: setup exited with status 7"]
    assert launcher.returncode == 7


def test_the_engine_may_call_setpgrp(launch):
    assert "fine" in printed(launch(f"exec {sys.executable} -c 'import os; os.setpgrp(); print(\"fine\")'"))


def test_a_stop_signal_reaches_the_engine(launch, tmp_path):
    launcher = launch("trap 'echo drained; exit 3' TERM; touch up; while :; do sleep 0.05; done")
    wait_for(tmp_path / "up")
    launcher.send_signal(signal.SIGTERM)
    assert "drained" in printed(launcher)
    assert launcher.returncode == 0


def test_one_process_ending_ends_the_others(launch):
    survivor = "trap 'echo stopped; exit' TERM; touch up; while :; do sleep 0.05; done"
    launcher = launch(survivor, "until [ -e up ]; do sleep 0.05; done; exit 5")
    assert printed(launcher) == ["[launcher] failed: bash exited with status 5", "stopped"]
    assert launcher.returncode == 5


def test_a_process_waits_for_its_condition(launch, tmp_path):
    condition = {"description": "it", "argv": ["bash", "-c", "touch asked; cat state"], "prints": "whole"}
    launcher = launch("cat state", after=condition)
    wait_for(tmp_path / "asked")
    (tmp_path / "state").write_text("whole\n")
    assert "whole" in printed(launcher)


def test_the_prepare_script_may_choose_the_program(launch):
    assert "-c text" in printed(launch("text", prepare="export ASCEND_SERVE_PROGRAM=/bin/echo"))


def status(port):
    return launcher_state("127.0.0.1", port)


def wait_for_state(port, state):
    def has_it():
        with contextlib.suppress(OSError):
            return status(port)["state"] == state

    seconds_until(has_it, 20)


def test_failures_are_counted_backed_off_from_and_the_first_is_kept(launch, tmp_path):
    ports = {"a": free_port()}
    for script in ("echo the first; exit 3", "echo the second; exit 4"):
        assert not any("backing off" in line for line in printed(launch(script, ports=ports)))
    launch("exec sleep 60", ports=ports)
    wait_for_state(ports["a"], "backing off")
    assert (
        status(ports["a"]).items() >= {"starts": 3, "failures": 2, "first_failure": "bash exited with status 3"}.items()
    )
    kept = (tmp_path / "a-t/ascend-serve-first-failure.log").read_text()
    assert "the first" in kept and "the second" not in kept


@pytest.mark.parametrize("lost", ["a", "c"], ids=["leader", "follower"])
def test_members_start_together_and_stop_together(launch, tmp_path, lost):
    ports = {host: free_port() for host in "abc"}
    script = "touch up-{0}; until [ -e die-{0} ]; do sleep 0.05; done; exit 9"
    members = {host: launch(script.format(host), host=host, ports=ports) for host in "ab"}
    for host in "ab":
        wait_for_state(ports[host], "waiting for the other members")
    assert not list(tmp_path.glob("up-*"))

    members["c"] = launch(script.format("c"), host="c", ports=ports)
    wait_for_state(ports["b"], "serving")
    (tmp_path / f"die-{lost}").touch()
    assert {host: member.wait(20) for host, member in members.items()} == {**dict.fromkeys("abc", 1), lost: 9}


def test_a_stranger_can_neither_join_nor_restart_anything(launch, tmp_path):
    ports = {host: free_port() for host in "ab"}
    leader = launch("touch up; exec sleep 60", ports=ports)

    def strangers():
        for token, generation in (("wrong", "g"), ("t", "older")):
            identity = {"replica": "r", "generation": generation, "members": ["a", "b"]}
            own = {"a": ports["a"], "b": free_port()}
            stranger = launch("touch joined", host="b", ports=own, token=token, identity=identity)
            wait_for_state(own["b"], "waiting for the other members")
            time.sleep(1)
            stranger.terminate()
            stranger.wait(20)
        for junk in (
            b"",
            b"\xff" * 9000,
            b"[]\n",
            b'{"host": "b"}\n{"proof": 1}\n',
            b'{"go": true}\n',
            b"POST /stop\n\n",
        ):
            with socket.create_connection(("127.0.0.1", ports["a"]), 5) as connection:
                connection.sendall(junk)

    strangers()
    assert not (tmp_path / "up").exists()
    launch("exec sleep 60", host="b", ports=ports)
    wait_for_state(ports["a"], "serving")
    strangers()
    assert (leader.poll(), status(ports["a"])["state"], (tmp_path / "joined").exists()) == (None, "serving", False)


HISTOGRAM = """# HELP wait_seconds How long.
# TYPE wait_seconds histogram
wait_seconds_bucket{model="a \\"b\\" }",le="+Inf"} 2
wait_seconds_count 2
<html>not a metric</html>
cut_short 1"""


@pytest.fixture
def engine():
    """Starts servers that want the key k, and returns their probes."""
    servers, released, asked = [], threading.Event(), []

    def start(metrics):
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                asked.append(self.path)
                if self.path == "/metrics" and metrics is None:
                    released.wait(30)
                    return
                self.send_response(200 if self.headers["Authorization"] == "Bearer k" else 401)
                self.end_headers()
                self.wfile.write((metrics or "").encode())

        servers.append(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{servers[-1].server_port}"
        urls = {"url": url, "health_url": f"{url}/health", "metrics_url": f"{url}/metrics"}
        return {**urls, "healthy_statuses": [200], "task": "health", "key_variable": "KEY", "progress_metrics": "none"}

    start.asked = asked
    yield start
    released.set()
    for server in servers:
        server.shutdown()
        server.server_close()


def fetched(port, path="/metrics"):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}") as reply:
        return reply.read().decode()


def test_metrics_tell_of_a_member_that_does_not_serve(launch):
    ports = {host: free_port() for host in "ab"}
    printed(launch("exit 3", ports={"a": ports["a"]}))
    launch("exec sleep 60", ports=ports)
    wait_for_state(ports["a"], "waiting for the other members")
    lines = set(fetched(ports["a"]).splitlines())
    assert {"ascend_member_whole 0", "ascend_member_restarts_total 1", "ascend_member_failures 1"} <= lines


def test_the_metrics_of_several_servers_are_merged_and_a_silent_one_holds_up_nothing(launch, engine):
    ports, probes = {host: free_port() for host in "ab"}, [engine(HISTOGRAM), engine(HISTOGRAM), engine(None)]
    verify = {"timeout": 60, "request": False}
    launch("exec sleep 60", ports=ports, probes=probes, secrets={"KEY": "k"}, verify=verify)
    launch("exec sleep 60", host="b", ports=ports)
    wait_for_state(ports["b"], "serving")

    first, second, silent = (f'api_port="{probe["url"].rpartition(":")[2]}"' for probe in probes)
    own, _, relayed = fetched(ports["a"], "/metrics?any").partition("# HELP wait_seconds How long.\n")
    assert relayed.splitlines() == [
        "# TYPE wait_seconds histogram",
        f'wait_seconds_bucket{{{first},model="a \\"b\\" }}",le="+Inf"}} 2',
        f"wait_seconds_count{{{first}}} 2",
        f'wait_seconds_bucket{{{second},model="a \\"b\\" }}",le="+Inf"}} 2',
        f"wait_seconds_count{{{second}}} 2",
    ]
    up = [f"ascend_engine_metrics_up{{{first}}} 1", f"ascend_engine_metrics_up{{{silent}}} 0"]
    assert {"ascend_member_whole 1", *up} <= set(own.splitlines())
    assert json.loads(fetched(ports["a"], "/metrics/../stopService"))["state"] == "serving"
    assert set(engine.asked) == {"/health", "/metrics"}
    assert status(ports["b"])["state"] == "serving"
