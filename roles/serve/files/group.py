"""The launchers of a replica watch each other, so that its members start together and stop together.

Each follower keeps one connection to the leader's launcher port, with a heartbeat in both directions. A member joins by
proving that it holds the generation's token. Anyone else can only read the status and /metrics, over HTTP on the
same port.
"""

from __future__ import annotations

import contextlib
import hmac
import json
import os
import socket
import threading
import time
from pathlib import Path
from typing import Any, Callable

from children import MemberFailure
from journal import say
from metrics import CONTENT_TYPE, Metrics
from probe import ASLEEP

# A power cut or a partition closes no connection, so silence has to count.
_SILENCE_SECONDS = 8
_GREETING_SECONDS = 3
_HEARTBEAT_SECONDS = 0.5
_LONGEST_LINE = 4096
_MOST_HEADER_LINES = 100
# The mark of a run that was killed runs out, so that the replica is used again.
_DRAINING_SECONDS = 600


class Channel:
    """A connection that carries one JSON object a line."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection, self._reader = connection, connection.makefile("rb")

    def read(self) -> bytes:
        line = self._reader.readline(_LONGEST_LINE)
        if not line.endswith(b"\n"):
            raise ConnectionError("the connection was closed")
        return line

    def receive(self) -> dict[str, Any]:
        return dict(json.loads(self.read()))

    def send(self, **message: Any) -> None:
        self.connection.sendall(json.dumps(message).encode() + b"\n")

    def reply(self, status: str, content_type: str, text: str) -> None:
        """Answers a caller that speaks HTTP."""
        body = text.encode()
        head = f"HTTP/1.0 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {len(body)}\r\n\r\n"
        self.connection.sendall(head.encode() + body)

    def close(self) -> None:
        self._reader.close()
        self.connection.close()


# What a connection that breaks, or a caller that sends nonsense, can raise.
_CHANNEL_ERRORS = (OSError, ValueError, TypeError, KeyError, RecursionError)


class Group:
    def __init__(
        self,
        spec: dict[str, Any],
        directory: Path,
        record: dict[str, Any],
        leave: Callable[[str], None],
        metrics: Metrics,
    ) -> None:
        self._spec, self._directory, self._record, self._leave = spec, directory, record, leave
        self._metrics = metrics
        self._members: list[str] = spec["identity"]["members"]
        self._leads = spec["host"] == self._members[0]
        # On the leader: each follower's connection, and whether its engine is ready.
        self._followers: dict[str, Channel] = {}
        self._ready_followers: set[str] = set()
        self._leader_says_whole = False
        self._lock = threading.Lock()
        self._go = threading.Event()
        self.state = "starting"
        self.is_asleep: Callable[[], bool] = lambda: False

    @property
    def is_whole(self) -> bool:
        others = self._ready_followers == set(self._members[1:]) if self._leads else self._leader_says_whole
        return self.state == "serving" and others

    def listen(self) -> None:
        address, port = self._spec["address"], self._spec["launcher_port"]
        listener = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((address, port))
        except OSError as error:
            listener.close()
            raise MemberFailure(f"cannot listen on {address} port {port}: {error.strerror}") from error
        listener.listen(128)
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def gather(self) -> None:
        """Returns when every member is prepared."""
        if len(self._members) == 1:
            return
        self.state = "waiting for the other members"
        say(self.state)
        if not self._leads:
            threading.Thread(target=self._follow, daemon=True).start()
        while not self._go.wait(0.1):
            with self._lock:
                if self._leads and len(self._followers) == len(self._members) - 1:
                    self._go.set()

    def _accept(self, listener: socket.socket) -> None:
        while True:
            try:
                threading.Thread(target=self._greet, args=(listener.accept()[0],), daemon=True).start()
            except (OSError, RuntimeError):  # Out of descriptors or threads, until some callers time out.
                time.sleep(0.1)

    def _greet(self, connection: socket.socket) -> None:
        connection.settimeout(_GREETING_SECONDS)
        with contextlib.suppress(*_CHANNEL_ERRORS), contextlib.closing(Channel(connection)) as channel:
            first = channel.read()
            if first.startswith(b"GET "):
                self._answer(channel, first.split(b" ")[1].partition(b"?")[0].strip())
            elif self._leads:
                self._admit(channel, json.loads(first))

    def _answer(self, channel: Channel, path: bytes) -> None:
        for __ in range(_MOST_HEADER_LINES):
            if not channel.read().strip():
                break
        whole = self.is_whole
        state = "waiting for the other members" if self.state == "serving" and not whole else self.state
        if whole and self._is_draining():
            state = "draining"
        elif whole and self.is_asleep():  # Gateways and routers then send their requests to other replicas.
            state = ASLEEP
        # By `metrics` the controller tells this launcher from that of an earlier release, which has no metrics.
        status = {**self._record, "generation": self._spec["identity"]["generation"], "state": state, "metrics": True}
        if path == b"/metrics":
            channel.reply("200 OK", CONTENT_TYPE, self._metrics.page(status, whole, self.state == "serving"))
        else:
            channel.reply(
                "200 OK" if state == "serving" else "503 Service Unavailable", "application/json", json.dumps(status)
            )

    def _is_draining(self) -> bool:
        """A mark with text is on a member that has not passed its gate, so only an empty mark runs out."""
        try:
            mark = (self._directory / "draining").stat()
        except OSError:
            return False
        return mark.st_size > 0 or time.time() - mark.st_mtime < _DRAINING_SECONDS

    def _proof(self, role: str, host: str, challenge: str) -> str:
        """The token is read each time: a run that was killed halfway may replace it while we wait."""
        identity = self._spec["identity"]
        message = json.dumps([role, host, challenge, identity["replica"], identity["generation"]]).encode()
        return hmac.new((self._directory / "token").read_bytes(), message, "sha256").hexdigest()

    def _admit(self, channel: Channel, hello: dict[str, Any]) -> None:
        host, challenge = hello["host"], os.urandom(16).hex()
        channel.send(challenge=challenge)
        if host not in self._members[1:] or not hmac.compare_digest(
            channel.receive()["proof"], self._proof("follower", host, challenge)
        ):
            return
        channel.send(proof=self._proof("leader", host, hello["challenge"]))
        with self._lock:
            if self._go.is_set():  # The follower has rebooted before its silence was noticed.
                self._leave(f"the member on {host} has started again")
                return
            self._followers[host] = channel
        try:
            self._lead(channel, host)
        finally:
            with self._lock:
                if self._go.is_set():
                    self._leave(f"the member on {host} is gone")
                elif self._followers.get(host) is channel:
                    del self._followers[host]

    def _lead(self, channel: Channel, host: str) -> None:
        channel.connection.settimeout(_SILENCE_SECONDS)
        while True:
            has_begun = self._go.is_set()
            channel.send(go=has_begun, whole=self.is_whole)
            if channel.receive()["ready"]:
                self._ready_followers.add(host)
            if has_begun:
                time.sleep(_HEARTBEAT_SECONDS)
            else:  # The follower is told at once when the last member has come.
                self._go.wait(_HEARTBEAT_SECONDS)

    def _follow(self) -> None:
        leader = next(peer for peer in self._spec["peers"] if peer["host"] == self._members[0])
        while not self._go.is_set():
            with contextlib.suppress(*_CHANNEL_ERRORS):
                connection = socket.create_connection((leader["address"], leader["port"]), _GREETING_SECONDS)
                with contextlib.closing(Channel(connection)) as channel:
                    self._join_and_send_heartbeats(channel)
            time.sleep(0.2)
        self._leave(f"the leader on {leader['host']} is gone")

    def _join_and_send_heartbeats(self, channel: Channel) -> None:
        host, challenge = self._spec["host"], os.urandom(16).hex()
        channel.send(host=host, challenge=challenge)
        channel.send(proof=self._proof("follower", host, channel.receive()["challenge"]))
        if not hmac.compare_digest(channel.receive()["proof"], self._proof("leader", host, challenge)):
            return
        channel.connection.settimeout(_SILENCE_SECONDS)
        while True:
            heartbeat = channel.receive()
            self._leader_says_whole = heartbeat["whole"]
            if heartbeat["go"]:
                self._go.set()
            channel.send(ready=self.state == "serving")
