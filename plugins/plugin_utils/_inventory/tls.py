"""Reads and checks the `tls` of a service.

`cryptography` comes with ansible-core. It is imported late, since that is slow, and ansible-test imports without it.
"""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any

from ...module_utils._findings import Findings
from .certificates import Certificates, KeyPair, pem
from .fields import Fields, read_fields, section
from .values import Parser, RawMapping

if TYPE_CHECKING:
    from cryptography import x509


def identity_keys(files: Mapping[str, str | None]) -> dict[str, Parser]:
    """The keys of `tls.client`, and of each entry of `tls.hosts`."""
    return {"cert": pem("CERTIFICATE", files, "tls.unreadable"), "key": pem("PRIVATE KEY", files, "tls.unreadable")}


def keys(files: Mapping[str, str | None]) -> dict[str, Parser]:
    pair = identity_keys(files)
    return {**pair, "ca": pair["cert"], "client": section, "hosts": section}


def read(raw: RawMapping, files: Mapping[str, str | None], findings: Findings) -> Certificates | None:
    from cryptography import x509

    given = read_fields(raw, keys(files), findings, "tls")
    given.require(("ca", "cert", "key"), "give ca, cert, key", findings, "tls")
    if not given.keys() >= {"ca", "cert", "key"}:
        return None
    if not hasattr(x509.Certificate, "not_valid_after_utc"):
        findings.refuse("tls.unreadable", "the controller's Python package cryptography is too old", "use 42 or later")
        return None

    def further_pair(within: str, definition: Any) -> KeyPair | None:
        return _key_pair(read_fields(definition, identity_keys(files), findings, within), given["ca"], within, findings)

    server = _key_pair(given, given["ca"], "tls", findings)
    client = further_pair("tls.client", given["client"]) if "client" in given else server
    by_host = {host: further_pair(f"tls.hosts.{host}", own) for host, own in given.get("hosts", {}).items()}
    if server is None or client is None:
        return None
    if "client" not in client.uses:
        message = "the certificate that probes and gateways would present is not for client use"
        findings.error("tls.certificate", message, "give tls.client a cert and key with the clientAuth usage")
    return Certificates(given["ca"], server, client, {host: own for host, own in by_host.items() if own})


def _key_pair(given: Fields, ca: str, within: str, findings: Findings) -> KeyPair | None:
    """Reads a certificate with its key, and checks both against each other and against the CA."""
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import rsa
    from cryptography.x509.oid import ExtendedKeyUsageOID

    given.require(("cert", "key"), "give cert, key", findings, within)
    if not given.keys() >= {"cert", "key"}:
        return None
    try:
        cert, *chain = x509.load_pem_x509_certificates(given["cert"].encode())
        issuers = [*chain, *x509.load_pem_x509_certificates(ca.encode())]
        key = serialization.load_pem_private_key(given["key"].encode(), None, unsafe_skip_rsa_key_validation=True)
        extensions = {type(extension.value): extension.value for extension in cert.extensions}
    except (ValueError, TypeError, UnsupportedAlgorithm):
        findings.refuse("tls.unreadable", f"the cert, key or ca of {within} is damaged", "export them again as PEM")
        return None
    if key.public_key() != cert.public_key():
        findings.error("tls.certificate", f"{within}.key is not the key of {within}.cert", "give a matching pair")
    if not any(_is_issued_by(cert, issuer) for issuer in issuers):
        findings.error("tls.certificate", f"{within}.cert is not signed by tls.ca", "add its issuer to tls.ca")
    if cert.not_valid_after_utc < datetime.now(timezone.utc):
        findings.error("tls.certificate", f"{within}.cert expired on {cert.not_valid_after_utc:%Y-%m-%d}", "renew it")
    known = {ExtendedKeyUsageOID.SERVER_AUTH: "server", ExtendedKeyUsageOID.CLIENT_AUTH: "client"}
    names = extensions.get(x509.SubjectAlternativeName)
    # A certificate that names no uses is good for all.
    uses = extensions.get(x509.ExtendedKeyUsage, known)
    return KeyPair(
        cert=given["cert"],
        key=given["key"],
        rsa_bits=key.key_size if isinstance(key, rsa.RSAPrivateKey) else None,
        addresses=frozenset(map(str, names.get_values_for_type(x509.IPAddress) if names else ())),
        uses=frozenset(name for use, name in known.items() if use in uses),
    )


def _is_issued_by(cert: x509.Certificate, issuer: x509.Certificate) -> bool:
    from cryptography.exceptions import InvalidSignature

    try:
        cert.verify_directly_issued_by(issuer)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True
