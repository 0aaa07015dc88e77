"""A stand-in's OpenAI routes on loopback, and a member that leads to them, for the code that asks engines."""

import json
import shutil
import socket
import tempfile
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from ansible_collections.npufleet.ascend.plugins.module_utils._containers import probing
from ansible_collections.npufleet.ascend.plugins.module_utils._containers.member import LocalMember
from ansible_collections.npufleet.ascend.plugins.module_utils._load import measurements, worker
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.planning import first_stage
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.calls import NoAnswer

from ..lab.standins.answers import Parsers
from ..lab.standins.http_server import Request
from ..lab.standins.openai_api import OpenAiApi
from ..planning import inventory_of, vllm
from .hosts_in_memory import Hosts
from .stages import context_of, run_stages

KEY = "s3cret-key"
PARSERS = ("--tool-call-parser", "hermes", "--reasoning-parser", "qwen3")


class LocalMember(LocalMember):
    def __init__(self, url, task, argv):
        probe = {"url": url, "model": "s", "task": task, "key_variable": "KEY", "health_url": None, "metrics_url": None}
        verify = {"request": True, "prompt": "Hello", "expect": None, "timeout": 5}
        self.stored = {"probes": [probe], "verify": verify, "processes": [{"argv": argv, "env": {}}], "files": {}}
        self.stored.update(identity={"role": "mixed", "parallel": {"tp": 1}}, setup="", revision=None)
        self.stored.update(container={"image": "example.com/v:1"}, image_id="sha256:1")
        self.state = {"id": uuid.uuid4().hex, "started_at": "1", "running": True, "restarts": 0}
        self.generation = SimpleNamespace(masked=lambda text: text.replace(KEY, "********"))
        self.is_verified = False

    def spec(self):
        return self.stored

    def container(self):
        return self.state

    def client(self, probe):
        return probing.Client(probe, None, {"KEY": KEY})

    def mark_verified(self, container):
        self.is_verified = True


@contextmanager
def replica(task="generate", engine="vLLM", argv=(), route=None, **env):
    """`env` has the stand-in's variables without STANDIN_. `route` answers in its place, or returns False."""
    env = {f"STANDIN_{name.upper()}": str(value) for name, value in {"token_seconds": 0, **env}.items()}
    api = OpenAiApi(engine, ["s"], SimpleNamespace(nodes=1, devices=1, step=lambda: None), env)
    api.parsers = Parsers("--tool-call-parser" in argv, "--reasoning-parser" in argv)
    own = {"generate": api.routes, "transcription": api.transcription_routes}.get(task, api.pooling_routes)()
    routes = {
        name: lambda request, usual=usual: (route is None or route(request) is False) and usual(request)
        for name, usual in own.items()
    }

    def converse(connection, peer):
        with connection, suppress(OSError):
            Request(connection, peer, routes)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=converse, args=listener.accept(), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        threading.Thread(target=accept, daemon=True).start()
        member = LocalMember(f"http://127.0.0.1:{listener.getsockname()[1]}", task, list(argv))
        member.api = api
        try:
            yield member
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def until_over(call, seconds=120):
    """Sends an order again while it waits, as the controller does."""
    end = time.monotonic() + seconds
    while (result := call(time.monotonic() + 1))["state"] == "waiting":
        assert time.monotonic() < end, result
    return result


class _Connection:
    """Carries a measurement to the stand-in of its replica. A replica without one is on a host that has gone."""

    check_mode = False

    def __init__(self, members, directory, say):
        self._members, self.local_tmp, self.say = members, directory, say
        self.sent = []

    def request(self, request):
        order = json.loads(json.dumps(request["measurement"]))
        self.sent.append(order)
        member = self._members[order["member"]["replica"]]
        if member is None:
            return NoAnswer("timed out", unreachable=True)
        order["urls"] = [member.stored["probes"][0]["url"] for _ in order["urls"]]
        with patch.object(measurements, "LocalMember", lambda _: member):
            return {"measurement": json.loads(json.dumps(measurements.follow(order)))}

    def upload(self, local, name):
        return shutil.copy(local, f"{self.local_tmp}/{name}")

    def wait_for_news(self, seconds):
        return False


def play(job, *members, service=None, **settings):
    """Runs benchmark.yml or evaluate.yml from its first stage to its end, on a replica for each member."""
    services = {"s": service or vllm()}
    hosts = Hosts(len(members)).deployed(services, ascend_recipe_paths=settings.get("ascend_recipe_paths", []))
    context = context_of(lambda: inventory_of(services, hosts.variables, **settings), list(hosts.variables))
    by_replica = {f"s-{host}-0": member for host, member in zip(hosts.variables, members)}
    with tempfile.TemporaryDirectory() as directory, patch.object(worker, "DIRECTORY", Path(directory, "jobs")):
        connection = _Connection(by_replica, directory, context.say)
        end = run_stages(
            first_stage(job, context.read_inventory(), context.hosts),
            context,
            lambda call: call.run(connection) if "measurement" in call.request else hosts.answer(call),
        )
        left = [path.name for path in Path(directory).rglob("*") if path.is_file()]
    assert left == [] or None in members
    text = "\n".join([*context.said, end.summary])
    errors = [error.code for error in end.errors]
    return SimpleNamespace(text=text, errors=errors, findings=context.results["findings"], sent=connection.sent)
