"""The real HAProxy with the files that a host would get, on loopback. HAPROXY names another build of it."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ansible_collections.npufleet.ascend.plugins.module_utils._formats import ENDPOINT
from ansible_collections.npufleet.ascend.plugins.module_utils._gateway import counts
from ansible_collections.npufleet.ascend.plugins.module_utils._gateway import state as states
from ansible_collections.npufleet.ascend.plugins.module_utils._gateway.haproxy import (
    ENVIRONMENT,
    HANDOVER_SOCKET,
    WORKER_DIRECTORY,
)
from ansible_collections.npufleet.ascend.plugins.module_utils._gateway.rotation import CONFIG, files_of
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.secrets import secrets_by_host

from ..lab.fleet.packages import find_program, install_missing
from ..planning import inventory_of

# Debian's 3.0 has jemalloc, which by default gives memory back only while it is busy. The default image has glibc's.
_ENVIRONMENT = {**ENVIRONMENT, "MALLOC_CONF": "background_thread:true"}


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"it did not happen within {seconds} s"
        time.sleep(0.02)


def read_until(client, words):
    got = b""
    while words not in got:
        piece = client.recv(65536)
        assert piece, got
        got += piece
    return got


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def haproxy_program():
    install_missing({"haproxy": "haproxy"})
    return os.environ.get("HAPROXY") or find_program("haproxy")


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def data(self):
        return json.loads(self.body)


class Proxy:
    def __init__(self, directory, name):
        # A port that is only found to be free may go to an engine next. HAProxy can listen beside this socket.
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.directory, self.name, self.port = directory, name, self.reservation.getsockname()[1]
        self.url, self.state, self.process = f"http://127.0.0.1:{self.port}", None, None
        self.timeout = 30
        # An engine stands in for its launcher too.
        self.launcher_path = "/"
        # The gateway hosts and this one among them; and by an engine's port, the generation that its route names.
        self.hosts, self.address, self.generations = ["127.0.0.1"], "127.0.0.1", {}

    def configure(self, services, ports, endpoint=None):
        """`ports` has, by service, those of the engines in rotation."""
        if self.name == ENDPOINT:
            settings = {"ascend_endpoint": {**(endpoint or {}), "port": self.port}}
        else:
            own = services[self.name]
            settings, services = {}, {self.name: {**own, "gateway": {**own.get("gateway", {}), "port": self.port}}}
        inventory = inventory_of(services, 1, {"ascend_gateway": self.hosts}, **settings)
        assert inventory.findings.errors() == []
        given = secrets_by_host(inventory)[self.address]["gateways"][self.name]
        state = states.with_settings(self.state, "default", self.name, "docker", {}, given)
        for service, upstream in given["services"].items():
            state = states.with_service(state, service, upstream)
        routes = [
            {
                "service": service,
                "key": f"{service}-{port} host",
                "servers": [{"url": f"http://127.0.0.1:{port}", "launcher": ("127.0.0.1", port)}],
                "generation": self.generations.get(port, ""),
            }
            for service, own in ports.items()
            for port in own
        ]
        self.state = states.without_old_keys(states.with_routes(state, routes, list(state["replicas"])), services)
        return self.write()

    def write(self):
        self.directory.chmod(0o711)
        counts.prepare(self.directory / "worker", self.directory.name)
        for name, text in files_of(self.state).items():
            text = text.replace(HANDOVER_SOCKET, f"{self.directory}/handover").replace(
                "bind :", f"bind {self.address}:"
            )
            text = text.replace("httpchk GET /\n", f"httpchk GET {self.launcher_path}\n")
            (self.directory / name).write_text(text.replace(WORKER_DIRECTORY, f"{self.directory}/worker"))
        return self.load()

    def load(self):
        if self.process:
            old = set(self.workers())
            self.process.send_signal(signal.SIGUSR2)
            until(lambda: set(self.workers()) - old and self._has_let_go(old))
        else:
            command = [haproxy_program(), "-W", "-db", "-f", self.directory / CONFIG]
            with (self.directory / "log").open("wb") as log:
                self.process = subprocess.Popen(
                    command, stdout=log, stderr=log, start_new_session=True, env=_ENVIRONMENT
                )
            until(lambda: self.process.poll() is not None or ("Loading success" in self.log and self._has_let_go(())))
            assert self.process.poll() is None, self.log
        return self

    def stop(self, how):
        if self.process and self.process.poll() is None:
            (os.killpg if how == signal.SIGKILL else os.kill)(self.process.pid, how)
            self.process.wait(20)
        self.process = None

    def usage(self):
        """By team and model: the requests, and the tokens of input and output."""
        return {row[1:3]: row[3:] for row in counts.usage_in(self.directory / "worker", "2000", "3000")}

    def saved(self, book):
        """The sum of what the workers have written into a book of the ledger. The worker after a reload knows it."""
        paths = (self.directory / "worker").glob(f"{book}.*[0-9]")
        return sum(float(line.split()[0]) for path in paths for line in path.read_text().splitlines())

    def _has_let_go(self, old):
        """Whether the master is back to waiting for signals, and no old worker listens."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        is_waiting = int(re.search(r"SigCgt:\s+(\w+)", status)[1], 16) >> (signal.SIGUSR2 - 1) & 1
        listeners = subprocess.run(
            ["ss", "-Htlnp", f"src {self.address}:{self.port}"], capture_output=True, text=True
        ).stdout
        return is_waiting and not any(f"pid={pid}," in listeners for pid in old)

    def workers(self):
        return Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split()

    def megabytes(self, figure="VmRSS"):
        texts = (Path(f"/proc/{pid}/status").read_text() for pid in self.workers())
        return sum(int(re.search(rf"{figure}:\s+(\d+)", text)[1]) for text in texts) * 1024 / 1e6

    @property
    def log(self):
        return (self.directory / "log").read_text(errors="replace")

    def send(self, method, path, body=None, key=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers.update({"Authorization": f"Bearer {key}"} if key else {})
        with closing(http.client.HTTPConnection(self.address, self.port, timeout=self.timeout)) as connection:
            with suppress(ConnectionError):  # It may be refused before all of it is sent.
                connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
            with connection.getresponse() as response:
                return Reply(response.status, response.headers, response.read())

    def chat(self, model, key=None, text="Hello", **more):
        body = {"messages": [{"role": "user", "content": text}], "model": model, **more}
        return self.send("POST", "/v1/chat/completions", body, key)

    def begin(self, body, length=None, key="k", path="/v1/chat/completions"):
        """Opens a request, and leaves it open."""
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        client = socket.create_connection(("127.0.0.1", self.port), 20)
        head = f"POST {path} HTTP/1.1\r\nHost: a\r\nx-api-key: {key}\r\nContent-Length: {length or len(body)}\r\n\r\n"
        client.sendall(head.encode() + body)
        return client

    def statuses(self):
        """How many requests for a model the metrics have, by their code."""
        counted = Counter()
        for name, count in self.metrics().items():
            if name.startswith("requests_total") and 'model=""' not in name:
                counted[int(name[-5:-2])] += count
        return counted

    def metrics(self):
        lines = self.send("GET", "/health?format=prometheus").body.decode().splitlines()
        pairs = (line.removeprefix("ascend_endpoint_").rpartition(" ") for line in lines if line[0] != "#")
        return {name: float(value) for name, _, value in pairs}


@contextmanager
def running_proxy(name=ENDPOINT):
    with tempfile.TemporaryDirectory() as directory:
        proxy = Proxy(Path(directory), name)
        try:
            yield proxy
            faults = re.findall(r".*(?:Lua.*error|runtime error|exited with code (?!0)).*", proxy.log)
            # Under load, an old worker of 2.6.12 may crash as it closes the socket to its master, after all its work.
            faults = [fault for fault in faults if not ("Former worker" in fault and "version is 2.6" in proxy.log)]
            assert not faults, faults
        finally:
            proxy.stop(signal.SIGKILL)
            proxy.reservation.close()
