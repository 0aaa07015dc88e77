"""MindIE's TLS, which is mutual on every plane, and its rules for where certificates may lie."""

from __future__ import annotations

import os
import queue
import socket
import ssl
import threading
import time
from dataclasses import dataclass
from typing import Any

from ..channel import Channel
from ..failure import StartFailure
from . import certificate, files, process
from .config import Config, Section
from .install import Layout
from .schema import TLS_PLANES

MOST_FILES = 3
FEWEST_KEY_BITS = 3072


@dataclass(frozen=True)
class Plane:
    authorities: list[str]
    revocations: list[str]
    cert: str
    key: str
    oldest_version: ssl.TLSVersion

    def context(self, protocol: Any = ssl.PROTOCOL_TLS_SERVER) -> ssl.SSLContext:
        context = ssl.SSLContext(protocol)
        context.minimum_version = self.oldest_version
        context.verify_mode = ssl.CERT_REQUIRED
        if self.revocations:
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_CHAIN
        try:
            for path in (*self.authorities, *self.revocations):
                context.load_verify_locations(path)
            context.load_cert_chain(self.cert, self.key, password="")
        except ssl.SSLError as error:
            raise StartFailure(
                f"Failed to load the ca cert, server cert or private key of {self.cert}: {error}"
            ) from None
        return context

    def guard(self, listener: socket.socket) -> socket.socket:
        return _GuardedListener(listener, self.context())

    def introduce(self, channel: Channel, address: str) -> Channel:
        """The master is dialled by its address, so its certificate must name that."""
        try:
            return Channel(
                self.context(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(channel.connection, server_hostname=address)
            )
        except OSError as error:
            raise StartFailure(f"Failed to establish connection to master after maximum retries: {error}") from None


class _GuardedListener(socket.socket):
    """Accepts only those who finished the handshake. One that stalls holds up nobody else."""

    def __init__(self, listener: socket.socket, context: ssl.SSLContext) -> None:
        super().__init__(fileno=listener.detach())
        self._context = context
        self._admitted: queue.Queue[tuple[socket.socket, Any]] = queue.Queue()
        threading.Thread(target=self._receive, daemon=True).start()

    def accept(self) -> tuple[socket.socket, Any]:
        return self._admitted.get()

    def _receive(self) -> None:
        while True:
            threading.Thread(target=self._shake_hands, args=super().accept(), daemon=True).start()

    def _shake_hands(self, connection: socket.socket, peer: Any) -> None:
        try:
            self._admitted.put((self._context.wrap_socket(connection, server_side=True), peer))
        except OSError as error:
            process.info(f"TLS handshake with {peer[0]} failed: {error}")


def http_planes(config: Config, layout: Layout) -> list[Plane]:
    server = config.server
    if not server["httpsEnabled"]:
        return []
    is_one_listener = config.address == config.management_address and (
        config.port == config.management_port == config.metrics_port
    )
    planes = []
    for prefix in TLS_PLANES[: 1 if is_one_listener else None]:
        home = _Home(layout, server)
        authorities = home.listed("tlsCaPath", f"{prefix}CaFile", fewest=1)
        has_revocations = server.get(f"{prefix}CrlPath") and server.get(f"{prefix}CrlFiles")
        revocations = home.listed(f"{prefix}CrlPath", f"{prefix}CrlFiles", fewest=0) if has_revocations else []
        cert, key = home.file(f"{prefix}Cert"), home.file(f"{prefix}Pk")
        planes.append(Plane(authorities, revocations, cert, key, ssl.TLSVersion.TLSv1_3))
        planes[-1].context()
        _check_own_certificate(cert, layout)
    return planes


def between_nodes(config: Config, layout: Layout) -> Plane | None:
    if not config.backend["interNodeTLSEnabled"]:
        return None
    home = _Home(layout, config.backend)
    authorities = home.listed("interNodeTlsCaPath", "interNodeTlsCaFiles", fewest=1)
    if config.backend["interNodeTlsCrlPath"]:
        # MindIE checks this directory as if it were a file, so no directory passes.
        home.file("interNodeTlsCrlPath")
    return Plane(authorities, [], home.file("interNodeTlsCert"), home.file("interNodeTlsPk"), ssl.TLSVersion.TLSv1_2)


class _Home:
    """Values are appended to the install directory as they are, and must not lead out of it."""

    def __init__(self, layout: Layout, section: Section) -> None:
        self._layout = layout
        self._section = section

    def file(self, key: str, name: str = "") -> str:
        path = f"{self._layout.home}/{self._section.get(key, '')}{name}"
        if not os.path.realpath(path).startswith(os.path.realpath(self._layout.home) + "/"):
            raise StartFailure(f"Check path: {path} failed, by: {key} leads out of the install directory")
        files.read_guarded(path, self._layout.major_version)
        return path

    def listed(self, directory_key: str, names_key: str, fewest: int) -> list[str]:
        names = self._section.get(names_key, [])
        if not fewest <= len(names) <= MOST_FILES or not all(isinstance(name, str) for name in names):
            raise StartFailure(f"{names_key} should hold {fewest} to {MOST_FILES} file names")
        return [self.file(directory_key, name) for name in names]


def _check_own_certificate(path: str, layout: Layout) -> None:
    own = certificate.read_first(files.read_guarded(path, layout.major_version))
    if not own.not_before <= time.time() <= own.not_after:
        raise StartFailure(f"Failed to load server cert: {path} has expired or is not yet valid")
    if own.rsa_bits < FEWEST_KEY_BITS:
        raise StartFailure(f"Failed to load server cert: the key of {path} is shorter than {FEWEST_KEY_BITS} bits")
