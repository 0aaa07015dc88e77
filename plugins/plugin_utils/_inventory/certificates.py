"""The operator's certificates and keys, as PEM text."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from . import values

PEM_START = "-----BEGIN "


@dataclass(frozen=True)
class KeyPair:
    """A certificate with its key."""

    cert: str
    key: str = field(repr=False)
    # None for a key that is not RSA.
    rsa_bits: int | None
    # The IP addresses among its alternative names.
    addresses: frozenset[str]
    # server, client, or both.
    uses: frozenset[str]


@dataclass(frozen=True)
class Certificates:
    ca: str
    server: KeyPair
    # What probes and gateways present.
    client: KeyPair
    by_host: Mapping[str, KeyPair]

    def on(self, host: str) -> KeyPair:
        return self.by_host.get(host, self.server)

    def files(self, host: str) -> dict[str, str]:
        """Returns a host's PEM files, by the names that its container sees."""
        own = self.on(host)
        return {
            "tls-ca.pem": self.ca,
            "tls-cert.pem": own.cert,
            "tls-key.pem": own.key,
            "tls-client.pem": self.client.cert + self.client.key,
        }


def pem(kind: str, files: Mapping[str, str | None], code: str) -> values.Parser:
    """Returns a parser for PEM text of this kind, or for a path among `files`. `code` is that of its finding."""

    def parse(value: Any) -> str:
        given = values.text(value)
        text = given if PEM_START in given else files.get(given)
        # The value is not quoted: it may be a key that has lost its first line.
        if text is None or not re.search(rf"{PEM_START}(RSA |EC )?{kind}-----", text):
            fix = "give the PEM text, or the path of a PEM file on the controller; a key must not have a passphrase"
            raise values.BadValue(f"is not a readable {kind.lower()}", fix, code)
        return text.replace("\r\n", "\n").strip() + "\n"

    return parse
