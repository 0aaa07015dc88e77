"""The two things that MindIE reads from its own certificate. The images have no library for that."""

from __future__ import annotations

import calendar
import re
import ssl
import time
from typing import NamedTuple

RSA = bytes.fromhex("2a864886f70d010101")


class Certificate(NamedTuple):
    not_before: int
    not_after: int
    # 0 for a key that is not RSA: every curve is far below MindIE's limit.
    rsa_bits: int


def read_first(pem: str) -> Certificate:
    block = re.findall(f"{ssl.PEM_HEADER}.*?{ssl.PEM_FOOTER}", pem, re.DOTALL)[0]
    signed = _items(_items(ssl.PEM_cert_to_DER_cert(block))[0])[0]
    # Only certificates after version 1 begin with their version.
    _, _, _, validity, _, public_key = _items(signed)[signed[0] == 0xA0 :][:6]
    algorithm, key = _items(public_key)
    modulus = _items(_items(key[1:])[0])[0] if _items(algorithm)[0] == RSA else b""
    start, end = map(_seconds, _items(validity))
    return Certificate(start, end, int.from_bytes(modulus, "big").bit_length())


def _items(der: bytes) -> list[bytes]:
    """The contents of each tag-length-value in a row."""
    found = []
    while der:
        start, length = 2, der[1]
        if length > 127:
            start += length - 128
            length = int.from_bytes(der[2:start], "big")
        found.append(der[start : start + length])
        der = der[start + length :]
    return found


def _seconds(stamp: bytes) -> int:
    text = stamp.decode()
    if len(text) == len("YYMMDDhhmmssZ"):
        text = ("20" if text < "50" else "19") + text
    return calendar.timegm(time.strptime(text, "%Y%m%d%H%M%SZ"))
