"""Certificates for tests of MindIE's TLS."""

from __future__ import annotations

import subprocess
from pathlib import Path


def issue(directory: Path, name: str, address: str = "", key: str = "rsa:3072", days: int = 2) -> dict[str, str]:
    """The one named ca signs itself and the others."""
    paths = {"cert": str(directory / f"{name}.pem"), "key": str(directory / f"{name}.key")}
    request = ["req", "-new", "-newkey", *key.split(), "-nodes", "-keyout", paths["key"], "-subj", f"/CN={name}"]
    if name == "ca":
        _openssl(*request, "-x509", "-addext", "keyUsage=keyCertSign,cRLSign", "-out", paths["cert"])
        return paths
    names = ["-addext", f"subjectAltName=IP:{address}"] if address else []
    signer = ["-CA", f"{directory}/ca.pem", "-CAkey", f"{directory}/ca.key", "-copy_extensions", "copy"]
    _openssl("x509", "-req", *signer, "-days", str(days), "-out", paths["cert"], stdin=_openssl(*request, *names))
    return paths


def revoke(directory: Path, name: str) -> None:
    """Writes crl.pem."""
    (directory / "index").touch()
    (directory / "ca.conf").write_text(f"[own]\ndatabase={directory}/index\ndefault_md=sha256\ndefault_crl_days=2\n")
    signer = ["-config", f"{directory}/ca.conf", "-name", "own", "-cert", f"{directory}/ca.pem"]
    for action in (("-revoke", f"{directory}/{name}.pem"), ("-gencrl", "-out", f"{directory}/crl.pem")):
        _openssl("ca", *signer, "-keyfile", f"{directory}/ca.key", *action)


def _openssl(*arguments: str, stdin: bytes = b"") -> bytes:
    return subprocess.run(["openssl", *arguments], input=stdin, capture_output=True, check=True).stdout
