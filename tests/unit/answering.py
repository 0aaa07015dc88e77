"""A stand-in's OpenAI routes on loopback, and a member that leads to them, for the code that asks engines."""

import socket
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from types import SimpleNamespace

from ansible_collections.npufleet.ascend.plugins.module_utils._containers import probing
from ansible_collections.npufleet.ascend.plugins.module_utils._containers.member import Member

from ..lab.standins.http_server import Request
from ..lab.standins.openai_api import OpenAiApi

KEY = "s3cret-key"


class LocalMember(Member):
    def __init__(self, url, task, argv):
        probe = {"url": url, "model": "s", "task": task, "key_variable": "KEY", "health_url": None, "metrics_url": None}
        verify = {"request": True, "prompt": "Hello", "expect": None, "timeout": 5}
        self.stored = {"probes": [probe], "verify": verify, "processes": [{"argv": argv, "env": {}}], "files": {}}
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
