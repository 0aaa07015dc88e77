"""A small authority for tests."""

import ipaddress
from datetime import datetime, timedelta, timezone
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID


@cache
def _key(number):
    return rsa.generate_private_key(65537, 3072)


class Authority:
    def __init__(self, name="Test CA"):
        self._key, self._name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
        self.pem = self._sign(self._name, self._key, 1, x509.BasicConstraints(True, None))

    def issue(self, addresses=("192.0.2.1", "192.0.2.2"), days=1, for_clients=True, key_number=0):
        key = _key(key_number)
        uses = [ExtendedKeyUsageOID.SERVER_AUTH, *([ExtendedKeyUsageOID.CLIENT_AUTH] if for_clients else [])]
        names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address)) for address in addresses])
        cert = self._sign(x509.Name.from_rfc4514_string("CN=node"), key, days, names, x509.ExtendedKeyUsage(uses))
        form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        return {"cert": cert, "key": key.private_bytes(*form).decode()}

    def _sign(self, subject, key, days, *extensions):
        now = datetime.now(timezone.utc)
        validity = (now - timedelta(days=9), now + timedelta(days=days))
        builder = x509.CertificateBuilder(self._name, subject, key.public_key(), x509.random_serial_number(), *validity)
        for extension in extensions:
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()
