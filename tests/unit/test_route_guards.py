"""The routes that change adapters or a router's backends are for the replica's token alone."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._engines.vllm import route_guard

from ..planning import plan_one, vllm
from . import sglang_cases

LORAS = {"sql": "/data/loras/sql"}


def last_launch(planned):
    return list(planned.decision.plan.replicas())[-1].members[0].launch


def with_modules(launch, directory, token):
    """The environment in which the launcher would start the process."""
    for path, text in launch.files.items():
        (directory / Path(path).name).write_text(text)
    return {**os.environ, "PYTHONPATH": str(directory), "ASCEND_SERVE_TOKEN": token}


def status_of(path, token=None, key="", authorization=b""):
    statuses = []

    async def send(message):
        statuses.append(message.get("status"))

    async def app(scope, receive, send):
        await send({"status": 200})

    headers = [(b"authorization", authorization), *([] if token is None else [(b"x-ascend-token", token)])]
    asyncio.run(route_guard.RouteGuard(app, key)({"type": "http", "path": path, "headers": headers}, None, send))
    return statuses[0]


@pytest.mark.parametrize(
    "path",
    ["/v1/load_lora_adapter", "/root/v1/unload_lora_adapter/", "/adapters", "/adapters/sql", "/instances/add"],
)
def test_a_route_that_changes_the_server_needs_the_token(path, monkeypatch, tmp_path):
    monkeypatch.setenv("ASCEND_SERVE_TOKEN", "at-start")
    monkeypatch.setattr(route_guard, "_TOKEN_FILE", tmp_path / "token")
    (tmp_path / "token").write_text("")
    assert [status_of(path, token) for token in (None, b"", b"guess", b"at-start")] == [403, 403, 403, 200]
    (tmp_path / "token").write_text("repaired")
    assert status_of(path, b"repaired") == status_of("/v1/chat/completions") == 200


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/models", "/v1/metaserver/../completions", "/new"])
def test_the_proxys_clients_need_the_engines_key(path):
    refused = (b"", b"Bearer ", b"Bearer other", b"k3y", b"Basic k3y", b"Bearer \xff")
    assert {status_of(path, key="k3y", authorization=given) for given in refused} == {401}
    assert {status_of(path, key="k3y", authorization=given) for given in (b"Bearer k3y", b"bearer k3y")} == {200}


def test_the_key_does_not_stand_in_for_the_token_and_checks_need_neither(monkeypatch):
    monkeypatch.setenv("ASCEND_SERVE_TOKEN", "t0ken")
    assert status_of("/instances/add", key="k3y", authorization=b"Bearer k3y") == 403
    assert status_of("/healthcheck", key="k3y") == status_of("/v1/metaserver", key="k3y") == 200


@pytest.mark.parametrize(
    ("keys", "is_guarded"),
    [
        ({"loras": LORAS}, True),
        ({"loras": LORAS, "args": "--middleware own.Own"}, True),
        ({"loras": LORAS, "env": {"VLLM_ALLOW_RUNTIME_LORA_UPDATING": 1}}, False),
        ({}, False),
    ],
)
def test_vllm_gets_the_guard_where_the_plan_opens_the_routes(keys, is_guarded):
    launch = last_launch(plan_one(vllm(**keys)))
    command = " ".join(launch.processes[0].argv)
    assert ("--middleware ascend_route_guard.RouteGuard" in command) is is_guarded
    assert ("/opt/ascend-serve/ascend_route_guard.py" in launch.files) is is_guarded
    assert keys.get("args", "") in command


@pytest.mark.parametrize("option", ["control_plane_api_keys", "api_key"])
def test_the_router_of_sglang_gets_the_token_if_it_has_the_flag(tmp_path, option):
    launch = last_launch(plan_one(sglang_cases.split(), 2))
    (tmp_path / "sglang_router").mkdir()
    (tmp_path / "sglang_router/router_args.py").write_text(f"class RouterArgs:\n    {option}: list")
    (tmp_path / "sglang_router/launch_router.py").write_text("import sys; print(sys.argv[-1])")
    command, env = [sys.executable, *launch.processes[0].argv[1:]], with_modules(launch, tmp_path, "t0ken")
    last_word = subprocess.check_output(command, env=env, text=True)
    assert (last_word == "launcher:launcher:admin:t0ken\n") is (option == "control_plane_api_keys")
