import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest

from ..planning import ROOT


@pytest.fixture
def launch(tmp_path):
    started = []

    def start(*scripts, secrets=None, env=None, after=None, **spec):
        processes = [{"argv": ["bash", "-c", script], "env": env or {}, "after": after} for script in scripts]
        defaults = {"identity": {"generation": "g"}, "launcher_port": None, "prepare": "", "setup": "", "unset": []}
        (tmp_path / "spec.json").write_text(
            json.dumps({**defaults, "processes": processes, "secret_names": list(secrets or ()), **spec})
        )
        (tmp_path / "secrets.json").write_text(json.dumps(secrets))
        shutil.copy(ROOT / "roles/serve/files/launcher.py", tmp_path)
        # A container's first process leads a session.
        options = {"cwd": tmp_path, "env": {**os.environ, "TMPDIR": str(tmp_path)}, "start_new_session": True}
        started.append(subprocess.Popen([sys.executable, "launcher.py"], stdout=subprocess.PIPE, text=True, **options))
        return started[-1]

    yield start
    for launcher in started:
        launcher.terminate()
        launcher.communicate(timeout=30)


def printed(launcher):
    return [
        line for line in launcher.communicate(timeout=30)[0].splitlines() if not line.startswith("[launcher] starting")
    ]


def wait_for(path):
    deadline = time.monotonic() + 20
    while not path.exists():
        assert time.monotonic() < deadline, f"{path} never appeared"
        time.sleep(0.02)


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


def test_a_member_tells_how_often_it_has_started(launch, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    printed(launch("true"))
    launch("touch up; exec sleep 60", address="127.0.0.1", launcher_port=port)
    wait_for(tmp_path / "up")
    with socket.create_connection(("127.0.0.1", port), 5) as connection:
        assert json.loads(connection.makefile().readline()) == {"generation": "g", "starts": 2}
